from sklearn import svm

import mercer
import mercer.svm


def test_the_svms_are_where_scikit_learn_has_them():
    for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
        assert name in svm.__all__ and getattr(mercer.svm, name) is getattr(mercer, name)
