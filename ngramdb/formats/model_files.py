"""Model files of every format: telling them apart, and opening and importing them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from ngramdb.errors import InputError, OptionError, StoreError
from ngramdb.files.compression import CODECS
from ngramdb.files.inputs import MODEL_FORMATS, display_name, expand, extension_of, read_chunks
from ngramdb.models import file as own
from ngramdb.models.file import ModelFile, map_file
from ngramdb.models.interface import LanguageModel
from ngramdb.models.kenlm import geometry
from ngramdb.models.text_model import OpenFile
from ngramdb.options import WordRules
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath, temporary_folder, user_path
from ngramdb.runtime.resources import Resources
from ngramdb.storage.checksums import new_checksum, sync
from ngramdb.storage.records import ModelRecord
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.building.builder import Builder
    from ngramdb.building.store_models import ModelMaker
    from ngramdb.models.kenlm.model import KenlmModel

_MISTAKES = {
    b"version https://git-lfs": "a Git LFS pointer. Fetch the model with `git lfs pull`",
    b"<!doctype html": "a web page. Download the model itself",
    b"<html": "a web page. Download the model itself",
    b"\x1f\x8b": "compressed. End its name in .gz",
    b"bzh": "compressed. End its name in .bz2",
    b"\xfd7zxz": "compressed. End its name in .xz",
    b"\x28\xb5\x2f\xfd": "compressed. End its name in .zst",
}
"""What a download may hold in place of a model, by its first bytes in lower case."""


def format_for(path: AnyPath) -> str:
    """By its extension."""
    return MODEL_FORMATS.get(extension_of(path), "arpa")


def open_file(
    given: AnyPath, encoding: str, rules: WordRules, resources: Resources
) -> ModelFile | ForeignFile:
    if user_path(given).is_dir():
        raise InputError(f"{given} is a folder. Name a model file, or open it as a store.")
    path, *others = map(Path, expand(given))  # `user_path` has refused a URL
    if others:
        raise InputError(f"{given} stands for {len(others) + 1} files. Name one model file.")
    path, format = path if path == STANDARD_STREAM else path.absolute(), _format_of(path)
    if format != "ngramdb":
        tokenizer = Tokenizer.from_options(default="verbatim", **rules)
    elif any(rules.values()):
        raise OptionError(
            f"{given} holds its own tokenizer. Leave out `--tokenizer`, `--lowercase` and `--stem`."
        )
    elif path.suffix.lower() in CODECS:
        tokenizer = None
    else:
        return ModelFile(path)
    return ForeignFile(path, format, _identity(path), tokenizer, encoding, resources.local())


@dataclass(frozen=True)
class ForeignFile:
    """Another tool's file, or a compressed one. What is made from it is mapped and then deleted."""

    path: Path
    format: str
    identity: tuple[int, int] | None
    tokenizer: Tokenizer | None
    encoding: str
    resources: Resources = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.identity is None:
            raise StoreError("A model from a pipe cannot be sent to another process. Use a file.")
        fields = self.path, self.format, self.identity, self.tokenizer, self.encoding
        _sent[fields] = self
        return _received, (fields, self.resources)

    @property
    def layout(self) -> LanguageModel:
        return self._kenlm if self.format == "kenlm" else self.converted.layout

    @property
    def record(self) -> ModelRecord:
        if self.format != "kenlm":
            return self.converted.record
        return replace(
            self._new_record, ngrams=[len(self._kenlm.words), *self._kenlm.geometry.counts[1:]]
        )

    @cached_property
    def converted(self) -> ModelFile:
        """As a file of our own, whose n-grams can be listed."""
        if self.format == "ngramdb":
            with self._unpacked() as path:
                return ModelFile(path)
        return temporary_model(self._new_record, self.write, self.resources)

    def checksum(self) -> str:
        if self.format != "kenlm":
            return self.converted.checksum()
        return new_checksum(self._kenlm.content.data).hexdigest()

    def write(self, builder: Builder) -> ModelRecord:
        from ngramdb.formats.arpa.importer import Importer
        from ngramdb.formats.arpa.reader import ArpaFile
        from ngramdb.formats.kenlm.importer import import_trie

        if self.tokenizer is None:
            return _copy(self.converted, builder)
        builder = builder.described("imported", self.tokenizer)
        if self.format == "kenlm":
            return import_trie(self._kenlm, display_name(self.path), builder)
        return Importer(ArpaFile(self.path, self.encoding), builder).write()

    @property
    def _new_record(self) -> ModelRecord:
        rules = asdict(self.tokenizer or Tokenizer())
        return ModelRecord(Path(display_name(self.path)).name, "imported", tokenizer=rules)

    @cached_property
    def _kenlm(self) -> KenlmModel:
        from ngramdb.models.kenlm.model import KenlmModel

        with self._unpacked() as path:
            content = np.frombuffer(map_file(path), np.uint8)
        return KenlmModel(
            content, display_name(self.path), self.tokenizer or Tokenizer(), self.resources
        )

    @contextmanager
    def _unpacked(self) -> Iterator[Path]:
        if self.path.suffix.lower() not in CODECS:
            yield self.path
            return
        with temporary_folder(self.resources.temp_dir) as folder:
            with (folder / self.path.stem).open("wb") as file:
                file.writelines(read_chunks(self.path))
            yield folder / self.path.stem


_sent: WeakValueDictionary[tuple[Any, ...], ForeignFile] = WeakValueDictionary()
"""A forked worker finds here what its parent has opened."""


def _received(fields: tuple[Any, ...], resources: Resources) -> ForeignFile:
    """A plain function: dill, with which `datasets` names its cache, would copy a cached one."""
    return _reopened(fields, resources)


@lru_cache(maxsize=4)
def _reopened(fields: tuple[Any, ...], resources: Resources) -> ForeignFile:
    """A worker gets a model with each task, and must not convert it each time."""
    file = _sent.get(fields) or ForeignFile(*fields, resources)  # type: ignore[call-arg]
    if file.identity != _identity(file.path):
        raise StoreError(f"{file.path} was replaced after it was opened. Open it again.")
    return file


def format_and_size(file: OpenFile) -> dict[str, Any]:
    """A pipe has no size."""
    if not isinstance(file, ForeignFile):
        ours = own_file(file)
        return {"format": "ngramdb", "layout": ours.kind, "bytes": ours.size}
    facts = {"format": file.format}
    if file.format == "kenlm":
        shape = file._kenlm.geometry
        trie = "quantised trie" if shape.is_quantised else "trie"
        facts["layout"] = trie if shape.is_trie else "probing"
    elif file.format == "ngramdb":
        facts["layout"] = file.converted.kind
    return facts | {"bytes": file.identity and file.identity[0]}


def own_file(file: OpenFile) -> ModelFile:
    """Any file as one of ours. A KenLM trie is converted now."""
    found = file.converted if isinstance(file, ForeignFile) else file
    if not isinstance(found, ModelFile):
        raise OptionError(f"Model {file.record.name!r} is not a list of n-grams. Choose another.")
    return found


def importer(file: ModelFile | ForeignFile) -> ModelMaker:
    return file.write if isinstance(file, ForeignFile) else partial(_copy, file)


def temporary_model(record: ModelRecord, write: ModelMaker, resources: Resources) -> ModelFile:
    """It lasts for as long as it is mapped."""
    from ngramdb.building.builder import Builder

    with temporary_folder(resources.temp_dir) as scratch:
        record = write(Builder(scratch, record, scratch, resources))
        return ModelFile(record.path(scratch), record)


def _copy(source: ModelFile, builder: Builder) -> ModelRecord:
    new = builder.record
    record = replace(source.record, name=new.name, folder=new.folder)
    with record.path(builder.root).open("wb") as file:
        fingerprint = source.copy_to(file, record)
    sync(record.path(builder.root))
    return replace(record, counts_version=new.counts_version, files={record.file: fingerprint})


def _format_of(path: Path) -> str:
    """By its first bytes or, if those are damaged, by its extension. A pipe is ARPA."""
    start = next(read_chunks(path), b"") if _identity(path) else b"\\data\\"
    if start.startswith((own.MAGIC, geometry.MAGIC)):
        return "ngramdb" if start.startswith(own.MAGIC) else "kenlm"
    for magic, mistake in _MISTAKES.items():
        if start[: len(magic)].lower() == magic:
            raise InputError(f"{display_name(path)} is {mistake}.")
    return "arpa" if b"\\data\\" in start else format_for(path)


def _identity(path: Path) -> tuple[int, int] | None:
    if path == STANDARD_STREAM or not path.is_file():
        return None
    return path.stat().st_size, path.stat().st_mtime_ns
