"""Keeps output files from replacing what a command reads."""

from collections.abc import Iterable
from pathlib import Path

from ngramdb.errors import OptionError
from ngramdb.storage.folder import is_store


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
        raise OptionError(f"{output} is also an input. Write the output somewhere else.")
    if store := next(filter(is_store, output.resolve().parents), None):
        raise OptionError(f"{output} is inside the store {store}. Write it somewhere else.")
