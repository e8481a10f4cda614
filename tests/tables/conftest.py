import warnings

import pytest

from mercer.io import read_table


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        """The table in a file with this text or these bytes. `notices` then holds the warnings, joined."""
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True, action="always") as caught:
            frame = read_table(path, **options)
        run.notices = "\n".join(str(warning.message) for warning in caught)
        return frame

    return run
