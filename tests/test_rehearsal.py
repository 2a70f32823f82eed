"""`ngramdb compile`. It runs in a new process, in which no other test has used a kernel."""

import json
import subprocess
import sys
from pathlib import Path

from ngramdb.runtime import kernel_cache
from ngramdb.runtime.kernels import kernel

PROGRAM = """
import gc, importlib, pkgutil
import ngramdb
from ngramdb.cli.main import run
from ngramdb.runtime.compiler import Compiled, Helper

assert run(["compile", "--json"]) == 0
for module in pkgutil.walk_packages(ngramdb.__path__, "ngramdb."):
    if module.name != "ngramdb.__main__":
        importlib.import_module(module.name)
functions = [each for each in gc.get_objects() if type(each) in (Compiled, Helper)]
inner = set()
for function in functions:
    names, scope = function.__code__.co_names, function.py_func.__globals__
    modules = [vars(scope[name]) for name in names if type(scope.get(name)) is type(gc)]
    inner |= {id(each.get(name)) for each in (scope, *modules) for name in names}
for function in functions:
    if type(function) is Compiled and id(function) not in inner:
        print(function.__module__, function.__name__, len(function.signatures))
"""


def test_it_compiles_every_kernel_that_python_calls():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    summary, *kernels = done.stdout.splitlines()
    assert [line for line in kernels if line.endswith(" 0")] == [], "use them in rehearsal.py"
    assert json.loads(summary)["kernels"] >= len(kernels) > 100
    assert {Path(folder) for folder in json.loads(summary)["folders"]} <= {*kernel_cache.folders()}


def test_it_fails_if_a_kernel_cannot_be_kept(cli, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    with monkeypatch.context() as patch:
        patch.setattr(kernel_cache, "folders", lambda: [tmp_path / "file" / "folder"])
        monkeypatch.setattr(kernel_cache, "failures", [])
        assert kernel(lambda: 42)() == 42
    outcome = cli("compile")
    assert outcome.status == 1
    assert tmp_path.name in outcome.err and "NUMBA_CACHE_DIR" in outcome.err
