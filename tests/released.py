"""What a release promises to programs: names, signatures, fitted attributes, flags and `--json` keys.

`python tests/released.py NAME` records the installed Mercer in tests/releases/NAME.json. Run it for each release. It
refuses a file that exists, because a record is never written again.
"""

import inspect
import io
import json
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import typer
from saved_models import FRAME, INPUTS, LONG, MODELS, REAL, X, Y

import mercer
from mercer.cli import main
from mercer.cli.app import app

RELEASES = Path(__file__).parent / "releases"
MODULES = ("mercer", "mercer.kernels", "mercer.features", "mercer.io", "mercer.plot", "mercer.stats")
FACADES = ("mercer.svm", "mercer.gaussian_process")
TRAININGS = {
    "classes": "--target kind --ignore value",
    "values": "--target value --ignore kind",
    "ridge": "--target value --ignore kind --model ridge",
    "process": "--target value --ignore kind --model gp",
    "one-class": "--ignore kind --model one-class",
    "plain": "--target kind --ignore value -C 3 --gamma 0.5 --no-proba",
    "landmarks": "--target kind --ignore value --landmarks 8",
    "process-classes": "--target kind --ignore value --model gp",
}
LEARNED = {"learned-classes": "--target kind --ignore value", "learned-values": "--target value --ignore kind"}
"""These get a table that is long enough for a learned kernel to be the default."""


def _signature(function):
    """For each parameter in order: its name, its kind and its default."""
    parameters = inspect.signature(function).parameters.values()
    return [
        [each.name, each.kind.name, "" if each.default is each.empty else repr(each.default)] for each in parameters
    ]


def signatures():
    """Every exported function and class, and the public members that Mercer's own classes define."""
    found = {}
    for module in map(import_module, MODULES + FACADES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_error = isinstance(value, type) and issubclass(value, Exception)
            found[path] = None if is_error or inspect.ismodule(value) else _signature(value)
            owners = [kind for kind in getattr(value, "__mro__", ()) if kind.__module__.startswith("mercer")]
            for member in {member for kind in owners for member in vars(kind) if not member.startswith("_")}:
                attribute = getattr(value, member)
                if not member.endswith("_request"):  # scikit-learn's own
                    found[f"{path}.{member}"] = _signature(attribute) if inspect.isfunction(attribute) else None
    return found


def fitted_attributes(folder):
    models = {name: make(folder) for name, (_, make) in MODELS.items()}
    for name in mercer.features.__all__:
        if name[0].isupper():
            models[name] = getattr(mercer.features, name)().fit(X)
    models["TableEncoder"] = mercer.io.TableEncoder().fit(INPUTS["table"])
    return {
        name: [each for each in dir(model) if each.endswith("_") and each[0] != "_" and hasattr(model, each)]
        for name, model in models.items()
    }


def flags():
    commands = typer.main.get_command(app).commands
    found = {
        f"mercer {name}": sorted(flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        for name, command in commands.items()
    }
    for point in entry_points(group="console_scripts"):
        if point.name.startswith("mercer-"):
            with redirect_stdout(usage := io.StringIO()), redirect_stderr(usage), suppress(SystemExit):
                point.load()([])
            words = (line.split()[0] for line in usage.getvalue().splitlines() if line.strip())
            found[point.name] = sorted({word for word in words if word.startswith("-")})
    return found


def _keys(value, path=""):
    """The path and the JSON type of everything in a document."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in _keys(item, f"{path}/{key}")} | {f"{path}: object"}
    if isinstance(value, list):
        return {each for item in value for each in _keys(item, f"{path}/*")} | {f"{path}: array"}
    kinds = {bool: "boolean", str: "string", type(None): "null"}
    return {f"{path}: {kinds.get(type(value), 'number')}"}


def json_keys(folder):
    lines = ["embed table.csv --target kind", "cluster table.csv -k 2 --target kind", "cluster table.csv -k 2 -o c.csv"]
    for name, options in TRAININGS.items():
        lines += [f"train table.csv -o {name} {options}", f"evaluate {name} table.csv", f"inspect {name}"]
    for name, options in LEARNED.items():
        lines += [
            f"train long.csv -o {name} {options}",
            f"evaluate {name} long.csv",
            f"explain {name} long.csv --row 1",
        ]
    for name in ("svc", "ridge", "pca", "k-means", "process", "search", "libsvm-SVC"):
        mercer.save(MODELS[name][1](folder), folder / f"{name}.mercer")
        lines.append(f"inspect {name}.mercer")
    found = {}
    with chdir(folder):
        FRAME[["a", "b"]].assign(value=REAL, kind=np.array(["x", "y", "z"])[Y]).to_csv("table.csv", index=False)
        LONG[["a", "b", "value", "kind"]].to_csv("long.csv", index=False)
        for line in lines:
            with redirect_stdout(output := io.StringIO()), suppress(SystemExit):
                main([*line.split(), "--json"])
            found[line] = sorted(_keys(json.loads(output.getvalue())))
    return found


def record(folder):
    with warnings.catch_warnings(action="ignore"):
        return {
            "signatures": signatures(),
            "fitted attributes": fitted_attributes(folder),
            "flags": flags(),
            "json keys": json_keys(folder),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parts = record(Path(scratch))
    sections = (
        f"{json.dumps(title)}: {{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(part.items()))
        for title, part in parts.items()
    )
    with open(RELEASES / f"{sys.argv[1]}.json", "x") as stream:
        stream.write("{\n" + "\n},\n".join(sections) + "\n}\n}\n")
