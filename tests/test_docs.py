import re
from pathlib import Path

import pytest

from ngramdb.cli.main import TOPICS
from scripts.write_command_reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run scripts/write_command_reference.py"


@pytest.mark.parametrize("command", [name for names in TOPICS.values() for name in names])
def test_every_help_text_has_an_example(cli, command):
    assert f"Example: ngramdb {command} " in " ".join(cli(command, "--help").out.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_listed_and_their_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text("utf-8")
    for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert names["store"].count("I am") == 3
