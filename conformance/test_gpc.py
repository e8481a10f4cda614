from sklearn.gaussian_process.tests.test_gpc import *  # noqa: F403
