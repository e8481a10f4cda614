import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from mercer import SVC, KernelPCA, save


def texts(name):
    return {text.text for text in ElementTree.parse(name).iter("{http://www.w3.org/2000/svg}text")}


def test_isolines_are_red_above_zero_and_blue_below(run):
    run("plot --kernel gaussian(sigma=0.5) --point -1,0 --point 1,0,-1 --limits -2,2,-1,1 -o k.png")
    pixels = imread("k.png")
    left, right = np.array_split(pixels[..., 0] - pixels[..., 2], 2, axis=1)
    assert left.mean() > 0.05 > -0.05 > right.mean()


def test_a_classifier_on_its_table(run):
    run("train rows.csv -o m.model -C 1 --gamma 0.3 --no-proba")
    assert "font" not in run("plot m.model rows.csv --column 2 --column $_$ -o m.svg")
    assert {"$_$", "<i>b</i>", r"$\x$", "<b>bold</b>", "_猫", "margin vector"} <= texts("m.svg")
    assert "give --column twice" in run("plot m.model rows.csv --column size -o x.svg", status=1)
    assert "holds no numbers" in run("plot m.model rows.csv --column size --column colour -o x.svg", status=1)
    assert "nothing" in run("plot m.model rows.csv --column size --column nothing -o x.svg", status=1)
    assert not Path("x.svg").exists()


def test_a_regression_on_its_table(run):
    run("train rows.csv -o m.model --target size -C 1 --gamma 0.3 --epsilon 0.5")
    run("plot m.model rows.csv -o m.svg")
    table = pd.read_csv("rows.csv")
    assert {"size", "prediction", f"tube, ε = {0.5 * table['size'].std(ddof=0):.4g}"} <= texts("m.svg")
    table.drop(columns="size").to_csv("new.csv", index=False)
    assert "--target" in run("plot m.model new.csv -o m.svg", status=1)


def test_models_from_python(run):
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "label": [*y[:-1], 7]}).to_csv("plain.csv", index=False)
    save(SVC().fit(X, y), "svc.model")
    save(KernelPCA(2).fit(X), "pca.model")
    run("plot svc.model plain.csv -o svc.svg")
    run("plot pca.model plain.csv -o pca.svg")
    assert {"0", "1", "7", "boundary"} <= texts("svc.svg")
    assert {"component 1", "label", "7"} <= texts("pca.svg")


def test_embed_and_cluster_draw(run):
    run("embed rows.csv --target kind --plot e.svg")
    run("cluster rows.csv -k 3 --plot c.svg")
    assert {"component 2", "kind", r"$\x$", "_猫"} <= texts("e.svg")
    assert {"component 2", "cluster", "0", "1", "2"} <= texts("c.svg")


def test_missing_letters_are_mentioned_once(run):
    assert run("embed rows.csv --target kind --plot e.png").count("font lacks") == 1


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("plot -o k.png", 2, "either MODEL and DATA"),
        ("plot m.model -o k.png", 2, "either MODEL and DATA"),
        ("plot m.model rows.csv --kernel linear -o k.png", 2, "either MODEL and DATA"),
        ("plot --kernel linear --point 1 -o k.png", 2, "X,Y or X,Y,WEIGHT"),
        ("plot --kernel linear --point 1,nan -o k.png", 2, "X,Y or X,Y,WEIGHT"),
        ("plot --kernel linear --point 1,1 -o k.txt", 2, ".png"),
        ("plot --kernel linear --point 1,1 --limits 1,0,0,1 -o k.png", 1, "rising"),
        ("plot --kernel gausian --point 1,1 -o k.png", 1, "Did you mean gaussian"),
        ("plot --kernel spectrum --point 1,1 -o k.png", 1, "string kernel"),
        ("plot m.model rows.csv -o k.png", 1, "m.model"),
        ("embed rows.csv --plot k.txt", 2, ".png"),
    ],
)
def test_a_mistake_is_named_and_the_old_picture_stays(run, line, status, cause):
    Path("k.png").write_text("old")
    assert cause in run(line, status=status)
    assert Path("k.png").read_text() == "old"


def test_help_imports_nothing_heavy():
    code = "import sys, mercer.cli.app; print([name for name in ('matplotlib', 'numpy') if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
