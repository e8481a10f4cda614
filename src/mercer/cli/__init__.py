"""The command line. Nothing heavy is imported until a command runs."""

from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the `mercer` command, and exit with its status."""
    from mercer.cli.app import app

    app(arguments, prog_name="mercer")
