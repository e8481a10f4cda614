import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

if "PYTEST_XDIST_WORKER" in os.environ:  # tests run side by side, so only those that ask for threads get them
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# A first call may compile, so no example has a deadline.
settings.register_profile("mercer", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("mercer")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("MERCER_DATA"):
        pytest.skip("MERCER_DATA is not set")
    return Path(os.environ["MERCER_DATA"]).resolve()


def _few_steps():
    from mercer.learned import optimiser

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimiser, "_TUNING", replace(optimiser._TUNING, steps=((500, 10_000), (4, 4))))
        yield


few_steps = pytest.fixture(_few_steps, name="few_steps")
"""A kernel is learned in four steps, for a test of something other than how well it is learned."""
few_steps_throughout = pytest.fixture(_few_steps, name="few_steps_throughout", scope="module")
"""The same for a module's own fixtures too."""


def _torch_device(name):
    """A tensor that is made without naming its device lands on `meta`, and fails as a host's would on a GPU."""
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    if name == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    torch.set_num_threads(1)  # the tests already run side by side
    with torch.device("meta"):
        yield torch.device(name)


@pytest.fixture(params=["cpu", "cuda"], ids="torch-{}".format)
def device(request):
    yield from _torch_device(request.param)


@pytest.fixture(params=[None, "cpu", "cuda"], ids=["processor", "torch-cpu", "torch-cuda"])
def any_device(request):
    yield from _torch_device(request.param) if request.param else [None]
