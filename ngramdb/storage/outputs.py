"""Keeps output files from replacing what a command reads."""

from collections.abc import Iterable
from pathlib import Path

from ngramdb.errors import OptionError
from ngramdb.text.paths import is_store, user_path


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    output = user_path(output)
    if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
        raise OptionError(f"{output} is also an input. Write the output somewhere else.")
    if store := next(filter(is_store, output.resolve().parents), None):
        raise OptionError(f"{output} is inside the store {store}. Write it somewhere else.")
