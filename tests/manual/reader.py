"""Does what a page says, from top to bottom, in this process and the current folder."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?s)(?:`([\w.]+)`:\n\n)?```(\w*)\n(.*?)```")


def blocks(page):
    """The file that each is to be saved as, its language, and its content."""
    return BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


def commands(kind, content):
    """Each with the lines that the page shows as its output."""
    entries = f"\n{content}".split("\n$ " if kind == "console" else "\n")
    return [(lines[0], lines[1:]) for entry in entries if (lines := entry.splitlines())]


def follow(page, cli, same_input=False, without=()):
    """Returns the names that its programs made, with what each command `printed`.

    Programs that need a missing package, or one of `without`, are left out. On other input than
    the page's, only the columns of its tables are compared.
    """
    names = {"printed": {}}
    for file, kind, content in blocks(page):
        if kind == "text":
            Path(file).write_text(content)
        elif kind == "python":
            needed = set(re.findall(r"(?m)^(?:from|import) (\w+)", content))
            if all(map(find_spec, needed)) and not any(name in content for name in without):
                exec(content, names)
        elif kind in ("sh", "console"):
            for command, shown in commands(kind, content):
                if command.startswith("ngramdb "):
                    names["printed"][command] = check(cli, command, shown, same_input)
    return names


def check(cli, command, shown, same_input):
    command, _, output = command.partition(" > ")
    words = shlex.split(command, comments=True)[1:]
    outcome = cli(*words)
    assert outcome.status == 0, f"{command}: {outcome.err}"
    printed = outcome.out.splitlines()
    if output:
        Path(output).write_text(outcome.out)
    if same_input:
        assert set(shown) <= set(printed), outcome.out
    elif shown:
        assert len(printed) > 1 and printed[0].split() == shown[0].split(), outcome.out
    return printed
