import numpy as np
import pytest

from mercer.tables.options import ReadOptions
from mercer.tables.source import open_table
from mercer.tables.targets import read_target


@pytest.fixture
def target(tmp_path):
    def run(text, **options):
        (tmp_path / "table").write_text(text)
        with open_table(tmp_path / "table", ReadOptions(**options), whole=True) as source:
            return read_target(source, next(source.frames), "y", None).values.tolist(), source.notes.notices

    return run


def test_a_repeated_far_target_is_named_and_can_be_declared_missing(target):
    y = np.where(np.arange(40) % 8, np.linspace(5, 15, 40), -200).tolist()
    text = "x,y\n" + "".join(f"1,{value}\n" for value in y)
    values, (notice,) = target(text)
    assert values == y
    assert "-200 in column 'y' (5 rows) lies far" in notice
    assert notice.endswith("give missing='-200'")
    assert target(text, missing=["-200"])[0] == [value for value in y if value != -200]


def test_labels_keep_a_case_that_has_a_meaning(target):
    labels = ["c1ccccc1CCC", "C1CCCCC1CCC"] * 5
    assert target("x,y\n" + "".join(f"1,{label}\n" for label in labels))[0] == labels


def test_a_declared_class_is_not_missing(target):
    assert target("@relation r\n@attribute y {NA,EU}\n@data\nNA\nEU\n?\nNA\n")[0] == ["NA", "EU", "NA"]
