"""Model files of every format: telling them apart, and loading, importing and exporting them."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ngramdb.errors import InputError, OptionError
from ngramdb.files.inputs import extension_of
from ngramdb.files.outputs import check_output, open_output
from ngramdb.models.file import MAGIC, ModelFile
from ngramdb.models.text_model import TextModel
from ngramdb.options import WordRules
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath, user_path
from ngramdb.storage.checksums import sync
from ngramdb.storage.records import ModelRecord
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.building.builder import Builder
    from ngramdb.building.store_models import ModelMaker

FORMATS = ("arpa", "ngramdb")
EXTENSIONS = {".ngram": "ngramdb"}


def format_of_file(path: Path) -> str:
    """By its first bytes or, if they name no format, by its extension."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                return "ngramdb"
    return EXTENSIONS.get(extension_of(path), "arpa")


def open_file(path: AnyPath) -> ModelFile:
    if not (file := user_path(path).absolute()).is_file():
        problem = "is a folder" if file.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Name a model file; a store is for `ngramdb.open`.")
    if format_of_file(file) != "ngramdb":
        raise InputError(f"{path} is not an ngramdb model. Import an ARPA file into a store.")
    return ModelFile(file)


def importer(path: AnyPath, encoding: str, rules: WordRules) -> ModelMaker:
    if format_of_file(user_path(path)) == "arpa":
        from ngramdb.formats.arpa.importer import Importer
        from ngramdb.formats.arpa.reader import ArpaFile

        tokenizer, file = (
            Tokenizer.from_options(default="verbatim", **rules),
            ArpaFile(path, encoding),
        )
        return lambda builder: Importer(file, tokenizer, builder).write()
    if any(rules.values()):
        raise OptionError(
            f"{path} holds its own tokenizer. Leave out `--tokenizer`, `--lowercase` and `--stem`."
        )
    return partial(_copy, open_file(path))


def _copy(source: ModelFile, builder: Builder) -> ModelRecord:
    new = builder.record
    record = replace(source.record, name=new.name, folder=new.folder)
    with record.path(builder.root).open("wb") as file:
        fingerprint = source.copy_to(file, record)
    sync(record.path(builder.root))
    return replace(record, counts_version=new.counts_version, files={record.file: fingerprint})


def export(
    model: TextModel, path: AnyPath, format: str | None, unk: str | None, words: AnyPath | None
) -> None:
    from ngramdb.formats.arpa.writer import Spelling, write_arpa

    format = format or EXTENSIONS.get(extension_of(path), "arpa")
    if format not in FORMATS:
        raise OptionError(f"Unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
    if unk is not None and format != "arpa":
        raise OptionError("Only an ARPA file can rename the unknown word. Leave out `--unk`.")
    for output in (path, words):
        if output is not None and Path(output) != STANDARD_STREAM:
            check_output(Path(output), [model.path])
    if words is not None and Path(words).resolve() == Path(path).resolve():
        raise OptionError("The model file and `--words` are the same file. Give each its own.")
    spelling = Spelling(model.layout.words, unk)
    with ExitStack() as outputs:
        file = outputs.enter_context(open_output(path))
        if words is not None:
            outputs.enter_context(open_output(words)).write(spelling.word_list().data)
        if format == "arpa":
            write_arpa(model, spelling, file)
        else:
            model.layout.file.copy_to(file, model.record)
