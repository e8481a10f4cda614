import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# A first call may compile, so no example has a deadline.
settings.register_profile("mercer", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("mercer")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("MERCER_DATA"):
        pytest.skip("MERCER_DATA is not set")
    return Path(os.environ["MERCER_DATA"]).resolve()
