"""The pipelines that people build, and their own kernels, in a model file."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

import mercer
from mercer.io import DataError
from mercer.kernels import Linear, Radial
from mercer.persistence.archive import write_archive
from mercer.persistence.tree import Packer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.normal(size=60), "b": rng.integers(5, size=60), "empty": np.nan})
TABLE["town"] = rng.choice(["Graz", "Linz", "Wien", "Enns", "Melk"], 60, p=[0.4, 0.3, 0.22, 0.04, 0.04])
TABLE["size"] = pd.Categorical(rng.choice(["S", "L"], 60))
TABLE.loc[::7, ["a", "town"]] = np.nan
Y = np.exp(TABLE.b / 3 + rng.normal(size=60) / 9).to_numpy()
NEW = TABLE[:20].assign(town=[*TABLE.town[:18], "Steyr", "Enns"])
NUMBERS = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
STEPS = {
    "usual": make_column_transformer((NUMBERS, ["a", "empty"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])),
    "selectors": make_column_transformer(
        (NUMBERS, make_column_selector(dtype_include=np.number)),
        (
            OneHotEncoder(drop="if_binary", handle_unknown="infrequent_if_exist", min_frequency=6),
            make_column_selector(dtype_exclude="number"),
        ),
    ),
    "rest": ColumnTransformer(
        [
            ("codes", OrdinalEncoder(max_categories=3, **UNKNOWN), ["town", "size"]),
            ("out", "drop", slice("a", "a")),
            ("none", StandardScaler(), []),
            ("gone", "drop", [2]),
        ],
        remainder="passthrough",
        transformer_weights={"codes": 0.5},
    ),
    "filled text": make_column_transformer(
        (
            make_pipeline(
                SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first", handle_unknown="ignore")
            ),
            ["town"],
        ),
        (make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), OrdinalEncoder(**UNKNOWN)), ["town"]),
        (FunctionTransformer(np.log1p), ["b"]),
        ("passthrough", ["b"]),
        sparse_threshold=1,
    ),
    "frames": make_pipeline(
        make_column_transformer((NUMBERS, ["a"]), remainder=OrdinalEncoder(**UNKNOWN), verbose_feature_names_out=False),
        make_column_transformer((OneHotEncoder(sparse_output=False), ["b"]), ("passthrough", ["a"])),
    ).set_output(transform="pandas"),
}


def reopened(model, path):
    mercer.save(model, path)
    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("model.json"), object_hook=no_private_fields)
    return mercer.load(path)


def no_private_fields(node):
    assert not [key for key in node if key.startswith("_")]
    return node


@pytest.mark.parametrize("name", STEPS)
def test_a_pipeline_opens_whole(name, tmp_path):
    model = make_pipeline(clone(STEPS[name]), mercer.SVR()).fit(TABLE, Y)
    loaded = reopened(model, tmp_path / "model")
    assert_array_equal(loaded.predict(NEW), model.predict(NEW))
    assert_array_equal(clone(loaded).fit(TABLE, Y).predict(NEW), model.predict(NEW))
    assert_array_equal(reopened(loaded, tmp_path / "again").predict(NEW), model.predict(NEW))
    if name != "filled text":
        assert_array_equal(loaded[0].get_feature_names_out(), model[0].get_feature_names_out())


@pytest.mark.parametrize("y", [Y, Y[:, None]], ids=["vector", "column"])
@pytest.mark.parametrize("options", [{"func": np.log, "inverse_func": np.exp}, {"transformer": StandardScaler()}])
def test_a_transformed_target(options, y, tmp_path):
    model = TransformedTargetRegressor(make_pipeline(STEPS["usual"], mercer.KernelRidge()), **options).fit(TABLE, y)
    assert_array_equal(reopened(model, tmp_path / "model").predict(NEW), model.predict(NEW), strict=True)


def test_a_function_of_ones_own_is_still_refused(tmp_path):
    with pytest.raises(TypeError, match="function of your own"):
        mercer.save(make_pipeline(FunctionTransformer(lambda X: X), mercer.SVR()).fit(Y[:, None], Y), tmp_path / "m")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"log1p"', '"load"'),
        ('["exp", ', '["system", '),
        ('["exp", 2]', '["exp", 99]'),
        ('"numpy.float64"', '"os.system"'),
    ],
)
def test_a_file_that_names_other_code_is_refused(old, new, tmp_path):
    steps = FunctionTransformer(np.log1p), OrdinalEncoder(), mercer.SVR(kernel=Radial(lambda r: np.exp(-r)) + Linear())
    packer = Packer()
    text = json.dumps(packer.pack(make_pipeline(*steps).fit(Y[:, None], Y), "model"))
    assert old in text
    with open(tmp_path / "model", "wb") as stream:
        write_archive(stream, json.loads(text.replace(old, new)), packer.arrays)
    with pytest.raises(DataError, match="damaged"):
        mercer.load(tmp_path / "model")
