"""Models of tables, with their intervals, in ONNX Runtime."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnx_runs import assert_same, assert_same_bounds, run

import mercer
from mercer.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(n, seed):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame({"stamp": 1.7e9 + draw.normal(size=n), "size": draw.lognormal(size=n)})
    frame = frame.assign(
        town=draw.choice(["Graz", "Linz", "Wien"], n), shop=[f"shop {k}" for k in draw.integers(70, size=n)]
    )
    frame["price"] = np.exp(frame.stamp - 1.7e9 + (frame.town == "Wien") + draw.normal(0, 0.1, n))
    frame.loc[::9, "size"], frame.loc[::13, "size"] = np.nan, -999
    return frame


@pytest.mark.parametrize("kind", ["learned", "cells", "ridge", "svc", "one-class"])
@pytest.mark.usefixtures("few_steps")
def test_tables_with_gaps_and_unseen_categories(kind):
    frame, new = table(540 if kind == "cells" else 150, 0), table(60, 1)
    new.loc[:3, "town"], new.loc[5, "stamp"] = ["Steyr", "wien", None, "LINZ"], np.nan
    frame["price"] = np.where(frame.price > 1.5, "dear", "cheap") if kind in ("svc", "cells") else frame.price
    if kind == "cells":
        model = mercer.LearnedKernelClassifier(cache_size=1).fit(frame.drop(columns="price"), frame.price)
        assert hasattr(model._expansion, "router")
    else:
        model = mercer.train(frame, "price", model=kind)
    assert_same(model, new.drop(columns="price"))
    if kind in ("learned", "ridge"):
        assert_same_bounds(model, new.drop(columns="price"), 0.8)


@pytest.mark.parametrize(
    "options",
    [{"loss": "poisson", "exposure": "years"}, {"loss": "tweedie", "monotone": {"x": "down"}}, {"time": "week"}],
    ids=str,
)
@pytest.mark.usefixtures("few_steps")
def test_counts_amounts_and_forecasts(options):
    random, weeks = np.random.default_rng(0), np.tile(np.arange(60.0), 3)
    table = pd.DataFrame({"week": weeks, "shop": np.repeat(list("abc"), 60), "x": random.normal(size=180)})
    table["years"] = random.uniform(1, 2, 180)
    y = random.poisson(table.years * np.exp(weeks / 40 + (weeks % 4 == 0) + (table.shop == "b") - table.x / 3))
    model = mercer.LearnedKernelRegressor(**options).fit(table, y)
    new = pd.concat([table, table.assign(week=weeks * 2.5 - 20, x=4 * table.x), table[::9].assign(shop="z", x=np.nan)])
    assert_same(model, new)
    assert_same_bounds(model, new, 0.9)


@pytest.mark.parametrize("loss", ["squared", "log", "huber"])
@pytest.mark.usefixtures("few_steps")
def test_bounds_under_each_loss_and_beyond_the_ranks(loss):
    frame = table(80, 0)
    model = mercer.LearnedKernelRegressor(loss=loss).fit(frame[["stamp", "town"]], frame.price)
    assert_same_bounds(model, table(30, 1).assign(stamp=1.7e9 + np.arange(-15, 15))[["stamp", "town"]], 0.999)


@pytest.mark.usefixtures("few_steps")
def test_an_extreme_row_leaves_the_others_as_they_are():
    rows = np.random.default_rng(0).normal(size=(40, 2))
    model, new = mercer.LearnedKernelClassifier().fit(rows, rows[:, 0] * rows[:, 1] > 0), rows[:5].copy()
    new[:3, 0] = np.inf, np.nan, -1e300
    assert_allclose(run(to_onnx(model), new)[1], model.predict_proba(np.where(np.isinf(new), np.nan, new)))


def test_bounds_that_follow_a_column_and_a_share_of_zeros():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=1600), "noisy": random.uniform(size=1600)})
    frame["y"] = np.maximum(frame.x + 1 + frame.noisy**2 * random.normal(size=1600), 0)
    model = mercer.train(frame, "y", model="ridge", landmarks=20, gamma=0.3)
    assert model.calibration_.needs_columns and model.calibration_.zeros
    assert_same_bounds(model, frame[:200].drop(columns="y"), 0.9)


def test_the_bounds_of_a_process_alone_and_from_a_table():
    frame = table(60, 0)
    rows = frame[["stamp"]].to_numpy()
    assert_same_bounds(mercer.GaussianProcessRegressor(normalize_y=True).fit(rows, frame.price), rows + 0.3, 0.5)
    assert_same_bounds(mercer.train(frame, "price", model="gp"), table(20, 1).drop(columns="price"), 0.95)


@pytest.mark.parametrize(
    ("machine", "level", "message"),
    [
        (mercer.SVC(), 0.9, "does not apply"),
        (mercer.SVR(), 0.9, "Error bars need"),
        (mercer.GaussianProcessRegressor(optimizer=None), 95, "between 0 and 1"),
    ],
)
def test_a_level_that_cannot_be_given_is_refused(machine, level, message):
    with pytest.raises(ValueError, match=message):
        to_onnx(machine.fit([[0], [1], [2]], [0, 1, 1]), level=level)


@pytest.mark.usefixtures("few_steps")
def test_more_columns_take_no_more_nodes():
    random, counts = np.random.default_rng(0), []
    for width in (2, 6):
        frame = pd.DataFrame({f"n{j}": random.normal(size=60) for j in range(width)})
        frame = frame.assign(**{f"c{j}": random.choice(list("abc"), 60) for j in range(width)})
        graph = to_onnx(mercer.LearnedKernelClassifier().fit(frame, frame.n0 > 0)).graph
        assert [each.name for each in graph.input] == list(frame)
        (loop,) = (node for node in graph.node if node.op_type == "Loop")
        counts.append(len(loop.attribute[0].g.node))
    assert counts[1] <= counts[0] + 2 < 110
