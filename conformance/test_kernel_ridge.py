from sklearn.tests.test_kernel_ridge import *  # noqa: F403
