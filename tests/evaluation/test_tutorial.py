import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import ngramdb

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_commands_print_what_the_page_says(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = "".join(re.findall(r"```console\n(.*?)```", PAGE.read_text("utf-8"), re.S))
    for entry in f"\n{session}".split("\n$ ")[1:]:
        command, *shown = entry.splitlines()
        if command.startswith("ngramdb "):
            outcome = cli(*shlex.split(command)[1:])
            assert outcome.status == 0, outcome.err
            assert set(shown) <= set(outcome.out.splitlines()), outcome.out
        else:
            command = command.replace("python3", shlex.quote(sys.executable))
            subprocess.run(command, shell=True, check=True)
    for plot in ("ranks.png", "methods.png"):
        assert Path(plot).read_bytes().startswith(b"\x89PNG")

    with ngramdb.open("reference") as store:
        table = store.compare("parts/test.txt", dev="parts/dev.txt", order=4)
    ranked = table.sort_by("perplexity").to_pylist()
    assert {row["smoothing"] for row in ranked[:2]} == {"kneser-ney", "modified-kneser-ney"}
    assert (ranked[-1]["smoothing"], ranked[-1]["perplexity"]) == ("mle", math.inf)
