"""Compile Mercer's loops while its wheel is built, so that the first fit after installing does not wait for them.

The loops are for the processor and the version of Numba at hand. Elsewhere Numba passes them over and compiles its own,
so the wheel works anywhere. HATCH_BUILD_NO_HOOKS=1 leaves them out.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrecompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = TemporaryDirectory()
        if version == "editable":  # its source is going to change
            return
        loops, bytecode = Path(self.scratch.name, "loops"), Path(self.scratch.name, "bytecode")
        search_path = [os.path.join(self.root, "scripts"), os.environ.get("PYTHONPATH")]  # pip isolates by that
        settings = {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            "PYTHONPYCACHEPREFIX": str(bytecode),
            "NUMBA_CACHE_DIR": str(loops),
        }
        # The source is found as the working folder: pip would take it off PYTHONPATH if an editable install names it.
        source = Path(self.root, "src")
        if subprocess.run([sys.executable, "-m", "rehearsal"], cwd=source, env=os.environ | settings).returncode:
            self.app.display_warning("Not all of Mercer's loops were compiled. The rest will be when they are needed.")
        for file in loops.rglob("*.nb[ic]"):
            build_data["force_include"][str(file)] = f"mercer/precompiled/{file.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
