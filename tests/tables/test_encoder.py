import numpy as np
import pandas as pd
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
    assert list(encoder.transform(MIXED)) == ["age", "city=Oslo", "city=Rome", "joined", "remark", "dna"]
    np.testing.assert_allclose(encoder.kernel_.diag(encoder.transform(MIXED)), 3)


def test_values_by_hand():
    encoder = TableEncoder()
    expected = [[-1, 0, 0, 1], [-1 / 3, 0, 1, 0], [-1 / 3, 1, 0, 1], [5 / 3, 0, 0, 0]]  # 1, 2, 2, 5: mean 2.5, sd 1.5
    np.testing.assert_allclose(encoder.fit_transform(SMALL), expected)
    assert encoder.get_feature_names_out().tolist() == ["size", "size is missing", "colour=blue", "colour=red"]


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
