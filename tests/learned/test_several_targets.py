"""A learned regressor with a column of y for each of several targets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import r2_score

import mercer
from mercer import LearnedKernelRegressor as Regressor
from mercer.formatting import model_lines
from mercer.inference.description import describe
from mercer.kernels import Gaussian


def shops(n, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"size": rng.uniform(-2, 2, n), "age": rng.uniform(0, 3, n), "town": rng.choice(list("ab"), n)}
    )
    margin = 100 * np.sin(2 * table["size"]) + rng.normal(0, 10, n)
    visits = rng.poisson(np.exp(table.age + (table.town == "a") - 1))
    return table, pd.DataFrame({"margin": margin, "visits": visits})


(TABLE, TARGETS), (NEW, TRUTH) = shops(200, 0), shops(300, 1)


@pytest.fixture(scope="module")
def model():
    return Regressor().fit(TABLE, TARGETS)


def test_each_target_is_predicted_as_it_is_alone(model):
    mean, std = model.predict(NEW, return_std=True)
    means = np.column_stack([100 * np.sin(2 * NEW["size"]), np.exp(NEW.age + (NEW.town == "a") - 1)])
    assert r2_score(means, mean, multioutput="raw_values").min() > 0.95
    assert np.array_equal(model.predict(NEW), mean)
    alone = Regressor().fit(TABLE, TARGETS.visits)
    assert np.array_equal(alone.predict(NEW, return_std=True), [mean[:, 1], std[:, 1]])
    assert model.loss_ == ["squared", alone.loss_] and alone.loss_ != "squared"


def test_its_kernel_is_the_mean_of_the_targets_kernels(model):
    own = [each.kernel_(NEW[:20]) for each in model.estimators_]
    assert np.allclose(model.kernel_(NEW[:20]), np.mean(own, axis=0), atol=1e-5)
    assert mercer.KernelRidge(kernel=model.kernel_, alpha=model.noise_).fit(TABLE, TARGETS).score(NEW, TRUTH) > 0.7
    assert model.feature_importances_.sum() == pytest.approx(1) and model.feature_importances_[:2].min() > 0.25


def test_each_target_has_its_own_intervals(model):
    found = mercer.predict(model, NEW, level=0.9, quantiles=[0.5])
    for number, each in enumerate(model.estimators_, 1):
        own = found[[f"{name}{number}" for name in ("prediction", "std", "lower", "upper", "quantile_0.5_")]]
        assert np.array_equal(own, mercer.predict(each, NEW, level=0.9, quantiles=[0.5]))


def test_a_process_of_several_targets_has_intervals_too():
    process = mercer.GaussianProcessRegressor(normalize_y=True).fit(TABLE[["size", "age"]], TARGETS)
    found = mercer.predict(process, NEW[["size", "age"]], level=0.9, quantiles=[0.5])
    assert TRUTH.margin.between(found.lower1, found.upper1).mean() > 0.8
    assert np.allclose(found["quantile_0.5_2"], found.prediction2)


def test_it_is_saved_and_described(model, tmp_path):
    mercer.save(model, path := tmp_path / "model")
    for copy in (mercer.load(path), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(NEW, return_std=True), model.predict(NEW, return_std=True))
    NEW.to_csv(tmp_path / "new.csv", index=False)
    assert np.allclose(mercer.predict(path, tmp_path / "new.csv")[["prediction1", "prediction2"]], model.predict(NEW))
    assert ", ".join(model.loss_) in str(model_lines(describe(model)))


def test_one_target_at_a_time_is_explained(model):
    assert next(iter(mercer.explain(model.estimators_[0], NEW)["importance"])) == "size"
    with pytest.raises(ValueError, match="several targets"):
        mercer.explain(model, NEW)
    with pytest.raises(ValueError, match="several targets"):
        mercer.evaluate(model, NEW, TRUTH.margin)


def test_it_compresses_and_exports(model):
    small = mercer.compress(model, centres=100)
    assert (describe(model)["training_rows_held"], describe(small)["training_rows_held"]) == (400, 0)
    assert r2_score(model.predict(NEW), small.predict(NEW), multioutput="raw_values").min() > 0.99
    assert small.compression_["r2"] == min(each.compression_["r2"] for each in small.estimators_)
    pytest.importorskip("onnxruntime")
    from onnx_runs import assert_same

    assert_same(model, NEW)
    assert_same(small, NEW)


def test_a_new_fit_leaves_nothing_of_the_last():
    X, model = TABLE[["size", "age"]].to_numpy()[:60], Regressor(Gaussian())
    fresh = clone(model).fit(X, TARGETS[:60])
    assert vars(model.fit(X, TARGETS.margin[:60]).fit(X, TARGETS[:60])).keys() == vars(fresh).keys()
    with pytest.warns(DataConversionWarning):
        assert model.fit(X, TARGETS[["margin"]][:60]).predict(X).shape == (60,)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, TARGETS[:60].assign(visits=np.nan))
    assert model.predict(X).shape == (60,)
