"""The `ngramdb` command: gathers the commands, and turns a user's mistake into one message."""

import gc
import logging
import os
import re
import signal
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from ngramdb.cli import memory
from ngramdb.cli.groups import with_groups
from ngramdb.cli.output import notify, report
from ngramdb.errors import NgramdbError, log

USAGE_ERROR = 2
TOPICS = {
    "stores": ["ingest", "info", "drop", "compact", "verify", "export-counts", "import-counts"],
    "queries": ["count", "top", "search", "collocations", "keywords", "sql", "schema"],
    "documents": ["concordance", "trend", "overlap", "classify"],
    "models": ["train", "clusters", "export", "import", "mix", "prune"],
    "scores": ["perplexity", "score", "prob", "predict", "sample", "rerank"],
    "evaluation": ["explain", "stats", "split", "compare", "crossval", "heldout"],
    "setup": ["compile"],
}
"""The commands of each module. A command's function has its name, or that with `_` after it."""


class _ByTopic(TyperGroup):
    def format_commands(self, context: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for topic, names in TOPICS.items():
            with formatter.section(topic.capitalize()):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].short_help) for name in names]
                )


def build_app(only: str | None = None) -> typer.Typer:
    """If `only` names a command, the others are not loaded."""
    app = typer.Typer(
        cls=_ByTopic,
        help="Count n-grams once; then query, append, smooth, mix and sample.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_options)
    commands = {name: topic for topic, names in TOPICS.items() for name in names}
    for name in [only] if only in commands else commands:
        functions = vars(import_module(f"ngramdb.cli.{commands[name]}"))
        stem = name.replace("-", "_")
        function = functions.get(stem) or functions[f"{stem}_"]
        app.command(name, short_help=function.__doc__.partition("\n")[0])(with_groups(function))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ngramdb {version('ngramdb')}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Show the version."
    ),
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(vars(record)["for_shell"])


def _is_text(argument: str) -> bool:
    """Whether it begins like an option, but cannot be a misspelt one."""
    return bool(re.fullmatch(r"-[^-].*|--[^a-z].*", argument))


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit status."""
    notices = _Notices()
    log.addHandler(notices)
    try:
        build_app(arguments[0] if arguments else None)(arguments, prog_name="ngramdb")
    except SystemExit as ending:
        if ending.code == USAGE_ERROR and "--" not in arguments and any(map(_is_text, arguments)):
            notify("Put -- before text that begins with a dash.")
        return int(ending.code or 0)
    except UnicodeEncodeError as error:
        notify(f"Error: {error.object[:80]!r} is not {error.encoding} text. Use a UTF-8 terminal.")
        return 1
    except Exception as error:
        if message := memory.shortage(error):
            notify(f"Error: {message}")
        elif isinstance(error, NgramdbError | OSError):
            report(error)
        else:
            raise
        return 1
    finally:
        log.removeHandler(notices)
    return 0


def main() -> None:
    # No linear algebra is done, and starting its threads takes longer than many commands.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator cannot reuse what NumPy frees, and reserves 1GB of address space.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    memory.warn_of_address_limit()
    if sys.platform == "win32":  # where a pipe or a file would get a code page, and CR LF
        for stream in (sys.stdin, sys.stdout, sys.stderr):
            if stream and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports make many objects and no garbage. Searching them, now and at exit, costs a fifth.
    gc.set_threshold(500_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
