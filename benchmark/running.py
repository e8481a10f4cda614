"""Run a case, with each entrant in a fresh process."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path

from benchmark.case import Case, Figures, Group, Record, Settings
from benchmark.cells import duration

_REPOSITORY = Path(__file__).resolve().parents[1]


def run_case(group: Group, case: Case, settings: Settings, peers: bool = True) -> Record | None:
    """None if the case's data is missing."""
    entrants: dict[str, Figures] = {}
    for entrant in case.entrants:
        if case.is_peer(entrant) and not peers:
            continue
        figures = _run_entrant(case, entrant, settings)
        if figures.get("compiled"):  # which happens once per install, and has a case of its own
            figures = _run_entrant(case, entrant, settings)
        print(f"{case.name:24} {entrant:24} {_outcome(figures)}", file=sys.stderr, flush=True)
        if "skipped" not in figures:
            entrants[entrant] = figures
        elif not case.is_peer(entrant):
            return None
    today = date.today().isoformat()
    return {"group": group.name, "title": case.title, "scale": settings.scale, "date": today, "entrants": entrants}


def _run_entrant(case: Case, entrant: str, settings: Settings) -> Figures:
    environment = dict(os.environ)
    if environment.get("MERCER_DATA"):
        environment["MERCER_DATA"] = os.path.abspath(environment["MERCER_DATA"])
    # Files and not pipes, which a peer's own workers would hold open after it has been stopped.
    with tempfile.TemporaryDirectory() as folder:
        output, log = Path(folder, "figures.json"), Path(folder, "log")
        arguments = [case.name, entrant, str(settings.scale), str(settings.limit), str(output)]
        with log.open("w") as stream:
            worker = subprocess.Popen(
                [sys.executable, "-m", "benchmark.worker", *arguments],
                cwd=_REPOSITORY,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                process_group=0,
            )
        try:
            status = worker.wait()
        finally:
            with suppress(ProcessLookupError, PermissionError):  # nothing is left of the group
                os.killpg(worker.pid, signal.SIGKILL)
        if status == 0:
            return json.loads(output.read_text())
        if status == -signal.SIGALRM:
            return {"over_limit": settings.limit}
        last_lines = log.read_text(errors="replace").strip().splitlines()[-1:]
        return {"failed": last_lines[0] if status > 0 and last_lines else f"ended with status {status}"}


def _outcome(figures: Figures) -> str:
    for reason in ("skipped", "failed"):
        if reason in figures:
            return f"{reason}: {figures[reason]}"
    return duration(figures)
