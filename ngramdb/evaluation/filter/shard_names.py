"""Where in a folder each input's output goes."""

import glob
from itertools import takewhile
from pathlib import Path

from ngramdb.errors import OptionError
from ngramdb.evaluation.filter.pieces import Files
from ngramdb.evaluation.filter.receipts import Shard
from ngramdb.files.inputs import InputFile, display_name, stamp_of
from ngramdb.files.outputs import check_output
from ngramdb.files.readers import Reader
from ngramdb.files.remote import RemoteFile
from ngramdb.runtime.paths import AnyPath, user_path


def shards_of(files: Files, output: AnyPath) -> list[Shard]:
    """A file keeps its name and, if it was found in a folder or by a glob, its path below that."""
    folder = user_path(output).resolve()
    check_output(folder / "any", [])
    if not next(path for path in (folder, *folder.parents) if path.exists()).is_dir():
        raise OptionError(f"{output} cannot be a folder, as a file is in its way. Name another.")
    for given in files.named:
        if given.is_dir() and folder.is_relative_to(given.resolve()):
            raise OptionError(
                f"The outputs would lie among the inputs in {given}, and be read by the next run. "
                "Give `--output` a folder outside it."
            )
    roots = set(map(_root, files.named))
    inputs = {reader.path.resolve() for reader in files.readers if isinstance(reader.path, Path)}
    shards: dict[Path, Shard] = {}
    for reader in files.readers:
        if reader.size is None:
            cause = "is not a file" if isinstance(reader.path, Path) else "has no known size"
            raise OptionError(
                f"{display_name(reader.path)} {cause}, so it cannot be a shard. "
                "Give `--output` a file, not a folder."
            )
        shard = Shard(_full(reader.path), stamp_of(reader.path), folder, _name(reader, roots))
        if shard.output.resolve() in inputs:
            raise OptionError(f"{shard.output} is also an input. Write the output somewhere else.")
        if other := shards.get(shard.name):
            raise OptionError(
                f"{other.input} and {shard.input} would both be written to {shard.output}. Name "
                "each file once. To keep their folders, name one above them, or a glob in quotes."
            )
        shards[shard.name] = shard
    return list(shards.values())


def _root(given: Path) -> Path:
    """A folder or a file as it is, and a glob up to its first pattern."""
    if given.exists():
        return given
    return Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))


def _name(reader: Reader, roots: set[Path]) -> Path:
    path = reader.path
    if isinstance(path, RemoteFile):
        return Path(*(part for part in path.below.parts if part != ".."))
    root = path.parent if path in roots else next(filter(roots.__contains__, path.parents))
    return Path(*(part for part in path.relative_to(root).parts if part != ".."))


def _full(path: InputFile) -> InputFile:
    """A link keeps its own name, which says the format."""
    return path if isinstance(path, RemoteFile) else path.parent.resolve() / path.name
