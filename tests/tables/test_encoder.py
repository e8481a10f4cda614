import calendar

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import mercer
from mercer.io import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore:left out")

rng = np.random.default_rng(0)
WORDS = ["good", "bad", "late", "parcel", "very", "slow", "kind", "driver"]
MIXED = pd.DataFrame(
    {
        "customer_id": rng.permutation(30) + 500,
        "code": [f"K{n}" for n in range(30)],
        "age": rng.normal(40, 9, 30),
        "city": rng.choice(["Oslo", "Rome"], 30),
        "joined": [f"2024-03-{day + 1:02}" for day in rng.permutation(30)],
        "remark": [" ".join(rng.choice(WORDS, 5)) for _ in range(30)],
        "dna": ["".join(rng.choice(list("ACGT"), 20)) for _ in range(30)],
        "country": "NO",
        "blank": np.nan,
    }
)
SMALL = pd.DataFrame({"size": [1.0, 2.0, np.nan, 5.0], "colour": ["red", "blue", "red", None]})


def test_kinds_are_judged_and_what_is_left_out_is_told():
    with pytest.warns(UserWarning) as notices:
        encoder = TableEncoder().fit(MIXED)
    kinds = ["ignore", "ignore", "number", "category", "date", "text", "sequence", "ignore", "ignore"]
    assert encoder.kinds_ == dict(zip(MIXED, kinds, strict=True))
    assert "left out: 'customer_id', 'code' as an identifier" in [str(notice.message) for notice in notices]
    week = [f"joined on {day}" for day in calendar.day_name]
    assert list(encoder.transform(MIXED)) == ["age", "city=Oslo", "city=Rome", "joined", *week, "remark", "dna"]
    np.testing.assert_allclose(encoder.kernel_.diag(encoder.transform(MIXED)), 3)


def test_values_by_hand():
    encoder = TableEncoder()
    expected = [[-1, 0, 0, 1], [-1 / 3, 0, 1, 0], [-1 / 3, 1, 0, 1], [5 / 3, 0, 0, 0]]  # 1, 2, 2, 5: mean 2.5, sd 1.5
    np.testing.assert_allclose(encoder.fit_transform(SMALL), expected)
    assert encoder.get_feature_names_out().tolist() == ["size", "size is missing", "colour=blue", "colour=red"]


def test_a_robust_scale_is_not_stretched_by_outliers():
    values = np.append(np.arange(100.0), 1e9)[:, None]
    for given in values, sparse.csr_array(values):
        assert TableEncoder(robust=True, missing=[]).fit_transform(given)[[50, 95], 0] == pytest.approx([0, 3.29 / 2])


def test_dates_and_extreme_numbers_are_standardised():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-03"])
    frame = pd.DataFrame({"day": days, "huge": [1e300, 2e300, 3e300], "tiny": [1e-300, 2e-300, 3e-300]})
    np.testing.assert_allclose(TableEncoder().fit_transform(frame).T, [[-(1.5**0.5), 0, 1.5**0.5]] * 3, atol=1e-9)


def test_new_tables_are_matched_by_name():
    encoder = TableEncoder().fit(SMALL)
    new = pd.DataFrame({"extra": 0, " COLOUR": ["Red ", "blue", "red", None], "Size": ["1", "2", "?", "5"]})
    np.testing.assert_array_equal(encoder.transform(new), encoder.transform(SMALL))
    with pytest.raises(ValueError, match=r"column 'colour' is missing. Is 'color' meant"):
        encoder.transform(SMALL.rename(columns={"colour": "color"}))
    with pytest.warns(UserWarning, match="'green', not seen in training"):
        assert not encoder.transform(SMALL.assign(colour="green"))[:, 2:].any()


@pytest.mark.filterwarnings("ignore:.*look alike")
def test_spellings_of_a_category_are_one_but_short_codes_keep_their_case():
    frame = pd.DataFrame({"answer": ["Yes", "yes", "Yes", "No"] * 2, "gene": ["AA", "Aa"] * 4})
    with pytest.warns(UserWarning, match="'yes' in column 'answer' is taken to be 'Yes'"):
        names = TableEncoder().fit(frame).get_feature_names_out()
    assert names.tolist() == ["answer=No", "answer=Yes", "gene=AA", "gene=Aa"]


def test_kinds_can_be_given():
    encoder = TableEncoder({"Size": "category", "colour": "ignore"}).fit(SMALL)
    assert encoder.get_feature_names_out().tolist() == ["size=1", "size=2", "size=5"]


def test_arrays_and_sparse_matrices():
    X = rng.normal(5, 3, (40, 3))
    for form in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(TableEncoder().fit_transform(form), (X - X.mean(axis=0)) / X.std(axis=0))
    wide = sparse.eye_array(10, 10**7, format="csr") * 4
    np.testing.assert_array_equal(TableEncoder().fit_transform(wide).toarray(), np.eye(10))


def test_a_pipeline_on_text_clones_saves_and_predicts(tmp_path):
    y = MIXED.remark.str.contains("bad")
    encoder = TableEncoder().fit(MIXED)
    model = clone(make_pipeline(encoder, mercer.SVC(kernel=encoder.kernel_, C=100))).fit(MIXED, y)
    mercer.save(model, tmp_path / "model")
    assert (mercer.load(tmp_path / "model").predict(MIXED[MIXED.columns[::-1]]) == y).all()


@pytest.mark.parametrize(
    ("encoder", "X", "cause"),
    [
        (TableEncoder(), "data.csv", "use mercer.io.read_table"),
        (TableEncoder(), SMALL[:0], "0 rows"),
        (TableEncoder(), MIXED[["country"]], "no column to learn from"),
        (TableEncoder({"size": "integer"}), SMALL, "kinds"),
        (TableEncoder({"weight": "number"}), SMALL, "'weight', which is not there"),
        (TableEncoder({"city": "number"}), MIXED, "row 0: '.*' in column 'city' is not a number"),
        (TableEncoder(decimal=";"), SMALL, "decimal"),
    ],
)
def test_refusals(encoder, X, cause):
    with pytest.raises(ValueError, match=cause):
        encoder.fit(X)


@pytest.mark.parametrize("library", ["arrow", "arrow-batch", "polars", "polars-lazy", "dask"])
def test_columns_go_by_name_in_every_kind_of_frame(library):
    def converted(frame):
        if library == "dask":
            return pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
        if library.startswith("polars"):
            polars = pytest.importorskip("polars").from_pandas(frame)
            return polars.lazy() if library == "polars-lazy" else polars
        return (pa.Table if library == "arrow" else pa.RecordBatch).from_pandas(frame)

    frame = SMALL.assign(weight=[9.0, 3.0, 4.0, 1.0])
    expected = TableEncoder().fit_transform(frame)
    for trained in (frame, converted(frame)):
        encoder = TableEncoder().fit(trained)
        assert encoder.feature_names_in_.tolist() == list(frame)
        np.testing.assert_array_equal(encoder.transform(converted(frame[frame.columns[::-1]])), expected)
    with pytest.raises(ValueError, match="column 'weight' is missing"):
        encoder.transform(converted(frame.rename(columns={"weight": "other"})))


@pytest.mark.filterwarnings("ignore:.*look alike")
@pytest.mark.parametrize("kind", ["sequence", "category"])
@pytest.mark.parametrize("pair", [("c1ccccc1CCC", "C1CCCCC1CCC"), ("c1ccccc1", "C1CCCCC1"), ("AaBbCc", "AABBCC")])
def test_case_is_kept_where_it_has_a_meaning(kind, pair):
    frame, y = pd.DataFrame({"s": pair * 10}), [0, 1] * 10
    encoder = TableEncoder({"s": kind}).fit(frame)
    assert make_pipeline(encoder, mercer.SVC(kernel=encoder.kernel_)).fit(frame, y).score(frame, y) == 1


@pytest.mark.filterwarnings("ignore:.*look alike")
def test_an_unseen_case_of_a_code_is_an_unseen_category():
    encoder = TableEncoder().fit(pd.DataFrame({"gene": ["AA", "Aa"] * 4}))
    with pytest.warns(UserWarning, match="'aa', not seen in training"):
        assert not encoder.transform(pd.DataFrame({"gene": ["aa"]})).any()


@pytest.mark.parametrize("trained", [["ACGTacgtNNAC", "ttgaCCGTAAGT"], ["MKVLAAGIVG", "MSTNPKPQRK"]])
def test_case_is_noise_in_dna_and_in_proteins(trained):
    encoder = TableEncoder({"s": "sequence"}).fit(pd.DataFrame({"s": trained}))
    assert encoder.transform(pd.DataFrame({"s": [trained[0].lower()]})).s.tolist() == [trained[0].upper()]


def test_an_encoder_saved_before_case_was_judged_still_folds_it(tmp_path, monkeypatch):
    frame = pd.DataFrame({"s": ["c1ccccc1", "C1CCCCC1"]})
    encoder = TableEncoder({"s": "sequence"}).fit(frame)
    del encoder.columns_[0]["fold_case"]
    with monkeypatch.context() as patch:
        patch.setattr("mercer.persistence.archive.FORMAT_VERSION", 1)
        mercer.save(encoder, tmp_path / "old")
    assert mercer.load(tmp_path / "old").transform(frame).s.tolist() == ["C1CCCCC1"] * 2


def test_a_far_value_is_named_and_can_be_declared_missing():
    frame = pd.DataFrame({"x": np.where(np.arange(40) % 8, np.linspace(5, 15, 40), -200)})
    with pytest.warns(UserWarning, match=r"-200 in column 'x' \(5 rows\) lies far.*missing='-200'"):
        TableEncoder().fit(frame)
    assert TableEncoder(missing=["-200"]).fit_transform(frame)[:, 1].sum() == 5
