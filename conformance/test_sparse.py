from sklearn.svm.tests.test_sparse import *  # noqa: F403
