import subprocess
import sys

import psutil
import pytest

from mercer.runtime import memory

GIB = 1 << 30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/jobs/one", {"jobs/one/memory.max": "max", "jobs/memory.max": GIB, "other/memory.max": 1}),
        ("0::/jobs/one", {"jobs/one/memory.max": GIB, "jobs/memory.max": 2 * GIB}),
        ("0::/", {"memory.max": GIB}),
        ("5:cpu:/a\n4:memory:/a/b:c\n0::/", {"memory/a/memory.limit_in_bytes": GIB}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": GIB}),
    ],
)
def test_the_tightest_control_group_above_the_process_counts(membership, files, tmp_path, monkeypatch):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.total_memory.__wrapped__() == GIB


def test_without_control_groups_or_limits_it_is_the_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "absent")
    monkeypatch.delattr(psutil, "RLIMIT_AS", raising=False)  # as on Windows
    assert memory.total_memory.__wrapped__() == psutil.virtual_memory().total


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
import numpy as np
from mercer import SVC, NuSVC
from mercer.runtime.memory import total_memory
assert total_memory() <= 4 << 30
for model, k in (SVC(), 50_000), (NuSVC(), 50_000), (SVC(), 7000), (SVC(n_landmarks=5), 50_000):
    try:
        model.set_params(n_jobs=1).fit(np.arange(k)[:, None], np.arange(k))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a limit on the address space.")
def test_too_many_classes_are_refused_under_a_cap(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # BLAS reserves address space for each core
    result = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True)
    assert [line.split(" classes")[0] for line in result.stdout.splitlines()] == ["50,000", "50,000", "7,000", "50,000"]
