"""A program written against any release keeps working."""

import json

import pytest
from released import RELEASES, record

every_release = pytest.mark.parametrize(
    "then", [pytest.param(json.loads(path.read_text()), id=path.stem) for path in sorted(RELEASES.glob("*.json"))]
)

# What was taken away on purpose, under the start of each entry's name. CHANGELOG.md has the steps for what docs showed.
WITHDRAWN = {
    # These described an SVM that had been tried and discarded, not the learned kernel that was saved.
    "train long.csv -o learned-": (
        *("/rival", "/search", "/parameters/C:", "/parameters/gamma:", "/parameters/epsilon:"),
        *("/support_vectors:", "/margin:", "/converged:", "/duality_gap:", "/kkt_violation:"),
    ),
    # A table model's own scaling of the target, which no doc showed. It is now in `likelihood_`.
    "table-values": ("centre_", "scale_"),
    # And `examples_`, its copy of the training table.
    "trained-": ("centre_", "scale_", "limits_", "examples_"),
}


def is_withdrawn(entry, name):
    return any(entry.startswith(start) and name.startswith(names) for start, names in WITHDRAWN.items())


@pytest.fixture(scope="module")
def now(tmp_path_factory, few_steps_throughout):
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
    lost = [(entry, name) for entry, old in then[part].items() for name in set(old) - set(now[part].get(entry, ()))]
    assert [each for each in lost if not is_withdrawn(*each)] == []
