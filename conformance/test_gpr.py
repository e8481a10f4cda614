from sklearn.gaussian_process.tests.test_gpr import *  # noqa: F403
