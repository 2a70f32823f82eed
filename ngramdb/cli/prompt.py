"""The interactive SQL prompt."""

import readline
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import duckdb

from ngramdb.cli.output import notify, report
from ngramdb.errors import NgramdbError

HISTORY_LINES = 1000
_QUIT = (".quit", ".exit", ".q", r"\q", "quit", "exit")


def converse(run: Callable[[str], None]) -> None:
    """Read queries and run them, until the input ends. An error or Ctrl-C ends only its query."""
    history = Path.home() / ".ngramdb_history"
    with suppress(OSError):
        readline.read_history_file(history)
    readline.set_history_length(HISTORY_LINES)
    notify("End a query with a semicolon. SHOW TABLES; lists the views, and Ctrl-D leaves.")
    # Other commands take this signal as Ctrl-C, which here would end only the query.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        while True:
            try:
                if (query := _read_query()) is None:
                    return
                run(query)
            except NgramdbError as error:
                report(error)
            except KeyboardInterrupt:
                notify("")
    finally:
        with suppress(OSError):
            readline.write_history_file(history)


def _read_query() -> str | None:
    query = ""
    while not _is_complete(query):
        try:
            line = input("    ...> " if query else "ngramdb> ")
        except EOFError:
            print()
            return None
        if not query and line.strip().rstrip(";").lower() in _QUIT:
            return None
        query = f"{query}{line}\n".lstrip()
    return query


def _is_complete(query: str) -> bool:
    """Whether its last token is a semicolon, which one in a string or a comment is not."""
    starts = [at for at, kind in duckdb.tokenize(query) if kind != duckdb.token_type.comment]
    return bool(starts) and query.encode().startswith(b";", starts[-1])
