import re

import numpy as np
import pytest
from saved_models import MODELS, SAVED

import mercer


def test_what_training_decided_is_kept(run, models):
    printed = run(f"inspect {models}/species")
    for line in ("classification of species", "Numbers +height, sun", "Left out +id, price", "SVC, C=30", "Held out"):
        assert re.search(line, printed)
    assert run.json(f"inspect {models}/price")["held_out"]["r2"] > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_any_saved_model(run, name):
    path = SAVED / "format-1" / f"{name}.mercer"
    assert run.json(f"inspect {path}")["machine"] in run(f"inspect {path}")


def test_json_has_no_infinity(run):
    mercer.save(mercer.SVC(C=np.inf).fit([[0], [1]], [0, 1]), "model")
    assert run.json("inspect model")["parameters"]["C"] == "inf"
