from sklearn.svm.tests.test_svm import *  # noqa: F403
