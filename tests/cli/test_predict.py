import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mercer
from mercer.io import TableEncoder, save_libsvm_model, write_libsvm
from mercer.tables import batching

FORMS = {
    "as-trained": lambda frame: frame.to_csv(index=False),
    "reordered": lambda frame: frame[["sun", "height", "soil"]].assign(new=1).rename(columns=str.upper).to_csv(),
    "german": lambda frame: "Pflanzen\r\n\r\n" + frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "no-names": lambda frame: frame.to_csv(index=False, header=False),
    "no-names-or-target": lambda frame: frame.iloc[:, :-1].to_csv(index=False, header=False),
    "empty-target": lambda frame: frame.assign(species="").to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [90, 1])
def test_one_prediction_a_row_however_the_columns_come(run, models, plants, form, rows):
    new = plants.sort_values("soil").head(rows)  # begins with "average", as a row of totals might
    Path("new.csv").write_text(FORMS[form](new), "utf-8")
    expected = mercer.load(models / "species").predict(new).tolist()
    assert run.table(f"predict {models}/species new.csv").to_dict("list") == {"prediction": expected}


def test_probabilities_and_kept_columns(run, models):
    run(f"predict {models}/species plants.csv --proba --keep ID --keep 6 -o out.csv")
    out = pd.read_csv("out.csv", dtype={"id": str})
    assert list(out) == [
        "id",
        "species",
        "prediction",
        "probability_Ilex",
        "probability_oak, red",
        "probability_Érable",
    ]
    assert out.id[7] == "0007"
    np.testing.assert_allclose(out.iloc[:, 3:].sum(axis=1), 1)
    assert (out.iloc[:, 3:].idxmax(axis=1) == "probability_" + out.prediction).all()


def test_error_bars_cover_the_truth(run, models):
    out = run.table(f"predict {models}/price plants.csv --proba --keep price")
    assert out.price.between(out.lower, out.upper).mean() > 0.9
    assert (out["std"] < 15_000).all()


def test_gaps_strays_and_unseen_categories_are_told_and_predicted(run, models):
    Path("new.csv").write_text("soil,height,sun\nsand,120,0.5\npoor,tall,0.5\npoor,280,\n")
    assert len(run.table(f"predict {models}/species new.csv")) == 3
    assert "line 2: column 'soil' has 'sand', not seen" in run.errors
    assert "line 3: 'tall' in column 'height' is not a number" in run.errors


def test_standard_input_streams_in_pieces(run, models, monkeypatch):
    whole = run(f"predict {models}/species plants.csv --keep id")
    monkeypatch.setattr(batching, "BATCH_CELLS", 100)
    packed = gzip.compress(Path("plants.csv").read_bytes() + b"poor,1,2,3,4,5,6,7\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(packed))))
    before_the_bad_row = run(f"predict {models}/species - --keep id", status=1)
    assert before_the_bad_row.splitlines() == whole.splitlines()[:81]
    assert "standard input, line 92" in run.errors


def test_a_failed_run_leaves_the_output(run, models, plants):
    Path("out.csv").write_text("old")
    plants.drop(columns="sun").to_csv("new.csv", index=False)
    assert "new.csv: the model's column 'sun' is missing" in run.error(f"predict {models}/species new.csv -o out.csv")
    assert "not a model file" in run.error("predict plants.csv new.csv -o out.csv")
    assert "absent: No such file" in run.error(f"predict {models}/species absent -o out.csv")
    assert Path("out.csv").read_text() == "old"


def test_text_stays_text(run, models, plants):
    notes = ["=1+1", "@cmd", "-2+3", "-2.5", "+", "\x1b[31m[bold]x"]
    plants[:6].assign(note=notes, soil=notes[-1]).to_csv("new.csv", index=False)
    line = f"predict {models}/species new.csv --keep note"
    assert run.table(line).note.tolist() == ["'=1+1", "'@cmd", "'-2+3", *notes[3:]]
    assert "\x1b" not in run.errors
    assert "[bold]x" in run.errors
    assert run.table(f"{line} --verbatim").note.tolist() == notes


def test_libsvm_columns_stay_put_and_labels_keep_their_spelling(run):
    Path("train").write_text("".join(f"+1 0:{n} 2:7.{n}\n-1 1:7.{n}\n" for n in range(6)))
    run("train train -o model -C 10 --gamma 0.2")
    Path("new").write_text("0 2:7\n0 1:7 9:1\n")
    assert run("predict model new") == "prediction\n+1\n-1\n"
    assert "1 value left out" in run.errors


def test_models_from_python_and_libsvm(run, plants):
    X, y = plants[["height", "sun"]], (plants.height > 200).astype(int)
    search = mercer.KernelSearchCV(make_pipeline(StandardScaler(), mercer.SVC()), {"svc__C": [1, 9]}, cv=2)
    for model, data in ((search, X), (make_pipeline(TableEncoder(), mercer.SVC()), plants[["soil", "height"]])):
        mercer.save(model.fit(data, y), "model")
        assert run.table("predict model plants.csv").prediction.astype(int).tolist() == model.predict(data).tolist()
    model = mercer.SVC().fit(X.to_numpy(), y)
    save_libsvm_model(model, "model")
    write_libsvm("rows", X, y)
    X.to_csv("rows.csv", index=False)
    for name in ("rows", "rows.csv"):
        assert run.table(f"predict model {name}").prediction.astype(int).tolist() == model.predict(X.values).tolist()
    assert run.json("evaluate model rows")["accuracy"] == model.score(X.values, y)
    assert "without probabilities" in run.error("predict model rows --proba")
