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
    path = min(SAVED.glob(f"format-*/{name}.mercer"))  # the oldest
    assert run.json(f"inspect {path}")["machine"] in run(f"inspect {path}")


def test_json_has_no_infinity(run):
    mercer.save(mercer.SVC(C=np.inf).fit([[0], [1]], [0, 1]), "model")
    assert run.json("inspect model")["parameters"]["C"] == "inf"


@pytest.mark.parametrize("kind", [mercer.SVC, mercer.NuSVR, mercer.OneClassSVM])
def test_a_libsvm_model_has_its_count_of_support_vectors_and_no_guessed_parameters(run, kind):
    model = kind(gamma=0.5).fit(np.arange(9.0)[:, None], np.arange(9) // 3)
    mercer.io.save_libsvm_model(model, "model")
    facts = run.json("inspect model")
    assert (facts["support_vectors"], facts["parameters"]) == (len(model.support_), {"gamma": 0.5})
    assert f"{len(model.support_)} support vectors" in run("inspect model")
