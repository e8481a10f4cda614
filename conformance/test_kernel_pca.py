from sklearn.decomposition.tests.test_kernel_pca import *  # noqa: F403
