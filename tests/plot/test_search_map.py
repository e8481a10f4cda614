from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from drawn import new_axes, points, ticks
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV

from mercer import SVC, KernelSearchCV, plot
from mercer.kernels import Gaussian

X, Y = make_moons(60, noise=0.3, random_state=0)


def cells(ax):
    return ax.images[0].get_array().filled(np.nan)


@pytest.mark.parametrize("Search", [KernelSearchCV, GridSearchCV])
def test_each_cell_is_the_best_score_over_the_other_parameters(Search):
    grid = {"C": [10, 0.1, 1], "class_weight": [None, {0: 3}], "gamma": [0.01, 0.1, 1, 10]}
    search = Search(SVC(), grid, cv=2).fit(X, Y)
    ax = plot.search(search, ax=new_axes())
    best = pd.DataFrame(search.cv_results_).pivot_table("mean_test_score", "param_gamma", "param_C", "max")
    np.testing.assert_array_equal(cells(ax), best)
    assert (ax.get_xlabel(), ticks(ax.xaxis), ax.get_ylabel()) == ("C", ["0.1", "1", "10"], "gamma")
    chosen = search.best_params_
    assert points(ax, "chosen") == [[best.columns.get_loc(chosen["C"]), best.index.get_loc(chosen["gamma"])]]
    turned = plot.search(search, x="class_weight", y="C", ax=new_axes())
    assert (ticks(turned.xaxis), cells(turned).shape) == (["None", "{0: 3}"], (3, 2))


def test_widths_that_move_together_take_one_axis():
    search = KernelSearchCV(SVC(kernel=Gaussian(sigma=[1, 2]) + Gaussian(sigma=0.3)), cv=2).fit(X, Y)
    ax = plot.search(search, ax=new_axes())
    assert ax.get_ylabel() == "C"
    assert np.isfinite(cells(ax)).sum() == len(search.cv_results_["params"])


def test_one_parameter_and_several_metrics():
    search = KernelSearchCV(SVC(), {"C": [1, 8]}, cv=2, scoring=["accuracy", "f1"], refit="f1").fit(X, Y)
    for metric, shown in ((None, "f1"), ("accuracy", "accuracy")):
        ax = plot.search(search, metric=metric, ax=new_axes())
        np.testing.assert_array_equal(cells(ax), [search.cv_results_[f"mean_test_{shown}"]])
    for options in ({"metric": "r2"}, {"x": "nu"}):
        with pytest.raises(ValueError, match="must be one of"):
            plot.search(search, **options, ax=new_axes())


def test_scores_of_different_rounds_are_not_mixed():
    results = {
        "params": [{"C": 1}, {"C": 2}, {"C": 2}, {"C": 4}],
        "mean_test_score": np.array([0.5, 0.6, 0.8, 0.9]),
        "iter": np.array([0, 0, 1, 1]),
        "n_resources": np.array([2500, 2500, 9000, 9000]),
    }
    ax = plot.search(SimpleNamespace(cv_results_=results, best_index_=3), ax=new_axes())
    np.testing.assert_array_equal(cells(ax), [[0.5, 0.6, np.nan]])
    assert points(ax, "chosen") == [[2, 0]]
    assert "2,500" in ax.get_title()


def test_an_unfitted_search_is_refused():
    with pytest.raises(ValueError, match="fitted search"):
        plot.search(KernelSearchCV(SVC()), ax=new_axes())
