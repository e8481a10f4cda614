"""The five SVMs under scikit-learn's module name, so that ``from sklearn.svm import SVC`` needs one word changed."""

from mercer.machines.svm.one_class import OneClassSVM
from mercer.machines.svm.svc import SVC, NuSVC
from mercer.machines.svm.svr import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
