import re
from pathlib import Path

import pytest

from ngramdb.cli.main import TOPICS
from scripts.write_command_reference import PAGE, reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run scripts/write_command_reference.py"


@pytest.mark.parametrize("command", [name for names in TOPICS.values() for name in names])
def test_every_help_text_has_an_example(cli, command):
    assert f"Example: ngramdb {command} " in " ".join(cli(command, "--help").out.split())


def anchors(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    titles = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_listed_and_their_links_lead_somewhere(page):
    assert page == PAGES[0] or f"({page.relative_to(ROOT).as_posix()})" in PAGES[0].read_text(
        "utf-8"
    )
    for link in re.findall(r"""(?:]\(|src=")(?!http)([^)"]+)""", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_code_names_pages_that_exist():
    for file in [*ROOT.glob("ngramdb/**/*.py"), *ROOT.glob("scripts/**/*.py")]:
        for name in re.findall(r"docs/[\w-]+\.md", file.read_text("utf-8")):
            assert (ROOT / name).exists(), file
