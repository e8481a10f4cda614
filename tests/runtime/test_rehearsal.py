"""The fits that compile the loops when the package is built."""

import subprocess
import sys
from pathlib import Path

REHEARSAL = Path(__file__).parents[2] / "scripts" / "rehearsal.py"
# In a process of its own, where no other test has called a loop. Each call asks the cache first.
SCRIPT = """
import gc, importlib, pkgutil, runpy, sys
import mercer
from mercer.runtime.compile_cache import CompileCache

asked, load = set(), CompileCache.load_overload
CompileCache.load_overload = lambda self, *arguments: asked.add(self) or load(self, *arguments)
rehearsal = runpy.run_path(sys.argv[1])
for part in rehearsal["PARTS"]:
    rehearsal["rehearse"](part)
for module in pkgutil.walk_packages(mercer.__path__, "mercer."):
    if "runtime.compiled import" in module.module_finder.find_spec(module.name).loader.get_source(module.name):
        importlib.import_module(module.name)
print(*(each.function.__name__ for each in gc.get_objects() if type(each) is CompileCache and each not in asked))
"""


def test_every_loop_is_rehearsed():
    done = subprocess.run([sys.executable, "-c", SCRIPT, REHEARSAL], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == ([], "")
