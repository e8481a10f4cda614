import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import mercer
from mercer.io import read_libsvm

NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def figures(printed):
    """The wording of the lines that both print, and the numbers in them."""
    text = "\n".join(line for line in printed.splitlines() if re.search("[a-z]", line) and "#iter" not in line)
    return NUMBER.sub("#", text), [float(number) for number in NUMBER.findall(text)]


@pytest.mark.parametrize(
    "arguments",
    [
        "many",
        "-c 4 -g 0.5 -h 0 -m 10 signs",
        "-w-2 5 -w7 0.5 -w7 3 many",
        "-w3 0 many",
        "-w7 0 -w-2 0 -w5 2 many",
        "-w1 0 signs",
        "-w1 0 -w-1 0 signs",
        "-t 4 -w5 0 gram",
        "-t 1 -d 2 -r 1 two",
        "-t 4 gram",
        "-s 1 -n 0.4 many",
        "-s 2 -n 0.2 two",
        "-s 3 -p 0.3 -c 2 real",
        "-s 4 -n 0.3 real",
    ],
)
def test_the_same_lines_and_header_as_libsvm(ours, theirs, arguments):
    our_words, our_numbers = figures(ours("train", f"-e 1e-7 {arguments} a"))
    words, numbers = figures(theirs("train", f"-e 1e-7 {arguments} b"))
    if "-w" not in arguments:  # LIBSVM has no nu for classes with different weights
        assert our_words == words
        assert our_numbers == pytest.approx(numbers, rel=1e-4, abs=1e-4)
    our_header, header = (figures(Path(name).read_text().partition("SV\n")[0]) for name in "ab")
    assert our_header[0] == header[0]
    assert our_header[1] == pytest.approx(header[1], abs=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        "-v 5 many",
        "-w3 0 -v 4 many",
        "-w1 0 -v 3 signs",
        "-v 3 signs",
        "-t 4 -v 4 gram",
        "-s 2 -v 3 signs",
        "-s 3 -v 7 real",
    ],
)
def test_cross_validation_has_libsvms_folds(ours, theirs, arguments):
    our_words, our_numbers = figures(ours("train", f"-q -e 1e-7 {arguments}"))
    words, numbers = figures(theirs("train", f"-q -e 1e-7 {arguments}"))
    assert our_words == words and our_numbers == pytest.approx(numbers, rel=1e-4)
    assert not list(Path().glob("*.model"))


def test_more_folds_than_rows_and_a_fold_with_one_class(ours):
    Path("tiny").write_text("0 1:0\n0 1:1\n0 1:2\n1 1:9\n")
    assert ours("train", "-v 9 tiny") == "Cross Validation Accuracy = 75%\n"
    assert "fewer rows than folds" in ours.errors


def test_default_name_quiet_and_a_huge_index(ours):
    Path("in").mkdir()
    Path("in/wide.txt").write_text("1 1:1\n2 99999999:1\n")
    assert ours("train", "-q -w9 2 in/wide.txt") == ""
    assert "class label 9 specified in weight is not found" in ours.errors
    assert f"gamma {1 / 99999999}\n" in Path("wide.txt.model").read_text()
    assert "(2/2)" in ours("predict", "in/wide.txt wide.txt.model out")


def test_the_error_scale_of_regression(ours, theirs):
    ours("train", "-s 3 -e 1e-7 -b 1 real a"), theirs("train", "-s 3 -e 1e-7 -b 1 real b")
    our_scale, scale = (mercer.load(name).libsvm_header_["probA"] for name in "ab")
    assert our_scale == pytest.approx(scale, rel=1e-4)


def test_one_class_probabilities_spread_evenly_on_each_side(ours):
    ours("train", "-s 2 -b 1 two m")
    ours("predict", "-b 1 two m out")
    assert Path("out").read_text().startswith("label normal outlier\n")
    side, normal, outlier = np.loadtxt("out", skiprows=1).T
    order = np.argsort(mercer.load("m").decision_function(read_libsvm("two").X))
    assert (np.diff(normal[order]) >= 0).all() and np.allclose(normal + outlier, 1)
    assert len(set(normal)) == 11 and (side * (normal - 0.5) >= 0).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "expected training_file"),
        ("-z 1 many m", "unknown option '-z'"),
        ("-s 5 many m", "-s takes a whole number of at least 0 and at most 4"),
        ("-c abc many m", "-c takes a number"),
        ("-c 0 many m", "'C' parameter"),
        ("-wx 2 many m", "-wLABEL takes a number"),
        ("-v 1 many", "-v takes"),
        ("many m -g", "-g lacks a value"),
        ("-s 1 -n 1 signs m", "nu is infeasible: classes 1 and -1"),
        ("absent m", "absent: No such file"),
        ("real m", "real, line 1: the class label"),
        ("-t 4 many m", "many, line 1: with a precomputed kernel"),
        ("bare m", "bare, line 2: '0.5' is not of the form"),
        ("nan m", "nan, line 1: .*not a finite number"),
        ("one m", "every row has the label 1"),
    ],
)
def test_errors_exit_1_and_leave_the_model_alone(ours, arguments, cause):
    for name, text in {"bare": "0 1:1\n1 0.5 0.7\n", "nan": "1 1:nan\n", "one": "1 1:1\n1 1:2\n", "m": "old"}.items():
        Path(name).write_text(text)
    assert re.search(cause, ours("train", arguments, status=1))
    assert Path("m").read_text() == "old"


@pytest.mark.parametrize("probability", ["-b 0", "-b 1"])
def test_a_class_of_weight_0_stays_in_the_model_and_is_never_predicted(ours, probability):
    def predicted(name):
        ours("predict", f"{probability} {name}.t m out")
        return np.loadtxt("out", skiprows=int(probability[-1]), ndmin=2)[:, 0].tolist()

    ours("train", f"{probability} -w1 0 signs m")
    assert set(predicted("signs")) == {-1}
    Path("others").write_text(re.sub(r"(?m)^3\b.*\n", "", Path("many").read_text()))
    ours("train", f"{probability} -e 1e-7 others m")
    without = predicted("many")
    ours("train", f"{probability} -e 1e-7 -w3 0 many m")
    assert predicted("many") == without
    assert mercer.load("m").classes_.tolist() == [-2, 3, 5, 7]


def test_too_many_classes(ours):
    Path("prices").write_text("".join(f"{price} 1:1\n" for price in range(2001)))
    assert "limit of 2,000" in ours("train", "prices", status=1)


def test_saving_loses_nothing(ours):
    Path("near").write_text("0 1:1000.00001\n1 1:1000.00004\n")
    ours("train", "-g 1e8 -c 100 near m")
    assert "(2/2)" in ours("predict", "near m out")


def test_heart_scale(ours, data):
    shutil.copy(data / "libsvm/heart_scale", "heart")
    _, (_, objective, rho, n_support, n_bounded, total) = figures(ours("train", "heart"))
    assert (objective, rho) == pytest.approx((-100.877288, 0.424462), abs=1e-3)
    assert (n_support, n_bounded, total) == (132, 107, 132)
    assert ours("predict", "heart heart.model out") == "Accuracy = 86.6667% (234/270) (classification)\n"


def test_the_practical_guide_from_scaling_to_prediction(ours, data):
    for name in ("svmguide1", "svmguide1.t", "svmguide1.java.model"):
        shutil.copy(data / "libsvm" / name, name)
    assert "66.925%" in ours("predict", "svmguide1.t svmguide1.java.model out")
    Path("scaled").write_text(ours("scale", "-s ranges svmguide1"))
    Path("scaled.t").write_text(ours("scale", "-r ranges svmguide1.t"))
    ours("train", "-c 2 -g 2 scaled")
    assert "96.875%" in ours("predict", "scaled.t scaled.model out")
