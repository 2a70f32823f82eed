"""Writes a model as a file of any format."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ngramdb.errors import OptionError, log
from ngramdb.files.outputs import check_output, open_output
from ngramdb.formats.arpa.writer import arpa_spellings, write_arpa
from ngramdb.formats.model_files import format_for, own_file, temporary_model
from ngramdb.models.compact.model import CompactModel
from ngramdb.models.file import WRITE_BYTES
from ngramdb.models.kenlm import geometry
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath, temporary_folder, user_path
from ngramdb.storage.records import UNTRAINED, ModelRecord
from ngramdb.text import buffers

FORMATS = ("arpa", "ngramdb", "kenlm")


@dataclass(frozen=True)
class Export:
    path: AnyPath
    format: str | None
    unk: str | None
    words: AnyPath | None
    compact: bool
    sorted: bool

    def write(self, model: TextModel) -> None:
        format = self._checked_format(model.path)
        with ExitStack() as outputs:
            threads, is_mapped = model.resources.workers, format != "arpa"
            file = outputs.enter_context(open_output(self.path, threads, cached=is_mapped))
            listing = None if self.words is None else outputs.enter_context(open_output(self.words))
            source = own_file(model.file)
            model = TextModel(source, model.resources)
            if format != "ngramdb":
                limits = model.resources.holding(*buffers.extent(model.layout.words.spellings))
                model = _complete(TextModel(source, limits))
            words, is_compact = model.layout.words.spellings, isinstance(model.layout, CompactModel)
            if format == "arpa":
                words = arpa_spellings(model.layout.words, self.unk)
                write_arpa(model, words, file, self.sorted)
            elif format == "kenlm":
                _write_kenlm(model, file, self.compact)
            elif self.compact and not is_compact:
                _write_compact(model, file)
            else:
                source.copy_to(file, model.record)
                if (model.record.recipe or {}).get("max_size") and not is_compact:
                    log.warning("The file meets the model's `--max-size` only with `--compact`.")
            if listing:
                spans = buffers.spans(buffers.unpack(words)[1])
                listing.writelines(buffers.join_lines(words[a:b], "\n") for a, b in spans)

    def _checked_format(self, source: Path) -> str:
        format = self.format or format_for(self.path)
        if format not in FORMATS:
            raise OptionError(f"Unknown format {format!r}. Use one of: {', '.join(FORMATS)}.")
        if format != "arpa" and (self.unk is not None or self.sorted):
            raise OptionError("`--unk` and `--sorted` are for ARPA files. Leave them out.")
        if format == "arpa" and self.compact:
            raise OptionError(
                "ARPA has no `--compact` form. End the file's name in .ngram or .bin."
            )
        outputs = [user_path(output) for output in (self.path, self.words) if output is not None]
        for output in set(outputs) - {STANDARD_STREAM}:
            check_output(output, [source])
        if len({output.resolve() for output in outputs}) < len(outputs):
            raise OptionError("The model file and `--words` are the same file. Give each its own.")
        return format


def _complete(model: TextModel) -> TextModel:
    layout = model.as_backoff("exported for other programs")
    if model.smoothing not in UNTRAINED:
        return model
    from ngramdb.building.model_copies import copy_model, lacks_suffixes

    if not lacks_suffixes(layout, model.resources):
        return model
    record = ModelRecord(model.name, model.smoothing, tokenizer={"name": "verbatim"})
    file = temporary_model(record, partial(copy_model, layout), model.resources)
    return TextModel(file, model.resources)


def _write_kenlm(model: TextModel, file: BinaryIO, compact: bool) -> None:
    from ngramdb.formats.kenlm.probing import ProbingWriter
    from ngramdb.formats.kenlm.trie import TrieWriter

    with temporary_folder(model.resources.temp_dir) as scratch:
        if compact:
            TrieWriter(model, geometry.QUANTISED_ARRAY_TRIE, scratch).write(file)
        else:
            ProbingWriter(model, geometry.PROBING, scratch).write(file)


def _write_compact(model: TextModel, file: BinaryIO) -> None:
    from ngramdb.building.compact_file import compact_file

    made = compact_file(model.listing, model.record, model.resources)
    with made as path, path.open("rb") as written:
        shutil.copyfileobj(written, file, WRITE_BYTES)
