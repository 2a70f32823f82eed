import json
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from pytest import approx

from tests.reference import SAM, Reference

ROOT = Path(__file__).parents[1]


def test_the_built_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-m", "pip", "install", "--no-deps", "--target", "site", ROOT)
    assert python("-c", "import ngramdb; print(ngramdb.__file__)").startswith(str(tmp_path))
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    python("-m", "ngramdb", "ingest", "store", "sam.txt", "--order", 3)
    assert json.loads(python("-m", "ngramdb", "count", "store", "I am", "--json"))["count"] == 2
    evaluation = json.loads(python("-m", "ngramdb", "perplexity", "store", "sam.txt", "--json"))
    assert evaluation["log10_prob"] == approx(sum(map(Reference(SAM, 3).score, SAM)))


def test_the_pyctcdecode_recipe_as_it_is_written(make_store, tmp_path):
    pytest.importorskip("pyctcdecode", reason="it installs packages, so it runs only with --peers")
    recipe = (ROOT / "docs/speech.md").read_text("utf-8").partition("## pyctcdecode")[2]
    commands, program = re.findall(r"```\w+\n(.*?)```", recipe, re.S)[:2]
    venv.create(tmp_path / "venv", with_pip=True)
    python = [tmp_path / "venv/bin/python", "-I"]
    for arguments in [["pip", "install", ROOT], *map(str.split, commands.splitlines())]:
        subprocess.run([*python, "-m", *arguments, "--no-compile", "--quiet"], check=True)
    make_store(["red fox", "red hen"]).export(tmp_path / "small.bin")
    program += """
import numpy
decoder = type(decoder).load_from_dir("decoder")
heard = numpy.eye(28)[[" abcdefghijklmnopqrstuvwxyz".index(letter) + 1 for letter in "red fax"]]
heard[5, 16] = 0.9  # an o, which is a little less likely than the a
print(decoder.decode(12 * heard))
"""
    done = subprocess.run([*python, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "red fox\n", done.stderr
