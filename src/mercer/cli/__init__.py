"""The command line. Nothing heavy is imported until a command runs."""

import atexit
import gc
from collections.abc import Sequence

_COLLECT_AFTER = 200_000  # new objects: imports make many, and keep them all


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the `mercer` command, and exit with its status."""
    if arguments is None:  # the process is ours
        gc.set_threshold(_COLLECT_AFTER)
        atexit.register(gc.freeze)  # which spares a last search of all objects
    from mercer.cli.app import app

    # On Windows, Click would take the values of --missing * and --kernel for patterns of file names.
    app(arguments, prog_name="mercer", windows_expand_args=False)
