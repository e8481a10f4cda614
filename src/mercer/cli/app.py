"""The `mercer` command and its subcommands."""

from typing import Annotated

import typer

import mercer
from mercer.cli.commands.cluster import cluster
from mercer.cli.commands.compare import compare
from mercer.cli.commands.compress import compress
from mercer.cli.commands.embed import embed
from mercer.cli.commands.evaluate import evaluate
from mercer.cli.commands.explain import explain
from mercer.cli.commands.export import export
from mercer.cli.commands.inspect import inspect
from mercer.cli.commands.plot import plot
from mercer.cli.commands.predict import predict
from mercer.cli.commands.train import train
from mercer.cli.running import guarded

# Plain help, because importing Rich's renderer alone takes longer than all the rest.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mercer {mercer.__version__}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Kernel machines for the tables you have: CSV, xlsx, Parquet, ARFF, LIBSVM, FASTA or FASTQ.

    \b
      mercer train data.csv --target species -o species.model
      mercer predict species.model new.csv
    """


for _command in (train, predict, evaluate, explain, compare, inspect, compress, export, embed, cluster, plot):
    app.command()(guarded(_command))
