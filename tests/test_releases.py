"""A program written against any release keeps working."""

import json

import pytest
from released import RELEASES, record

every_release = pytest.mark.parametrize(
    "then", [pytest.param(json.loads(path.read_text()), id=path.stem) for path in sorted(RELEASES.glob("*.json"))]
)


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    return record(tmp_path_factory.mktemp("release"))


@every_release
def test_calls_still_mean_the_same(now, then):
    assert then["signatures"].keys() - now["signatures"].keys() == set()
    for name, old in then["signatures"].items():
        if old is not None:
            new = now["signatures"][name]
            by_position = [each for each in old if each[1].startswith("POSITIONAL")]
            assert new[: len(by_position)] == by_position, name
            assert [each for each in old if each not in new] == [], name
            assert [each for each in new if each not in old and not each[2] and "VAR" not in each[1]] == [], name


@every_release
@pytest.mark.parametrize("part", ["fitted attributes", "flags", "json keys"])
def test_nothing_is_taken_away(now, then, part):
    lost = {name: set(old) - set(now[part].get(name, ())) for name, old in then[part].items()}
    assert {name: missing for name, missing in lost.items() if missing} == {}
