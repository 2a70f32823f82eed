import json
import os
import subprocess
import sys
from pathlib import Path

from pytest import approx

from tests.reference import SAM, Reference


def test_the_built_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-m", "pip", "install", "--no-deps", "--target", "site", Path(__file__).parents[1])
    assert python("-c", "import ngramdb; print(ngramdb.__file__)").startswith(str(tmp_path))
    (tmp_path / "sam.txt").write_text("\n".join(SAM))
    python("-m", "ngramdb", "ingest", "store", "sam.txt", "--order", 3)
    assert json.loads(python("-m", "ngramdb", "count", "store", "I am", "--json"))["count"] == 2
    evaluation = json.loads(python("-m", "ngramdb", "perplexity", "store", "sam.txt", "--json"))
    assert evaluation["log10_prob"] == approx(sum(map(Reference(SAM, 3).score, SAM)))
