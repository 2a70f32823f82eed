"""One way to read every input format: as blocks of lines, or as records with their fields."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from ngramdb.errors import InputError, OptionError
from ngramdb.files import plain
from ngramdb.files.inputs import (
    MODEL_FORMATS,
    InputFile,
    display_name,
    extension_of,
    format_of,
    size_of,
)
from ngramdb.files.options import ReadOptions
from ngramdb.files.remote import RemoteFile
from ngramdb.files.source import Records, Source
from ngramdb.runtime.paths import AnyPath
from ngramdb.text import buffers

COPIED_FORMATS = ("conllu", "wet", "kaldi")
"""Each has a module of its name, whose records are `Originals`."""
_ARCHIVES = (".tar", ".tgz", ".zip", ".7z")
_MODELS = (*MODEL_FORMATS, ".arpa", ".iarpa", ".lm", ".blm", ".trie", ".model")
_DECODER_MODELS = (".kenlm", ".probing", ".mmap", ".scorer")
_NOT_TEXT = {
    "an archive. Unpack it, and name the files or the folder": _ARCHIVES,
    "a web archive. Name the WET file that has its text": (".warc", ".wat"),
    "a model, by its extension. Check the order of the arguments, or give `--format text`": (
        *_MODELS,
        *_DECODER_MODELS,
    ),
    "a table of annotations. Give `--format conllu` if it has that form's ten columns, or else cut "
    "out the words": (".conll", ".conllx"),
}


class Reader:
    """Reads one file in bounded memory. With `split_sentences`, paragraphs are kept whole."""

    def __init__(
        self,
        path: AnyPath,
        options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
        *,
        split_sentences: bool = False,
        as_documents: bool = False,
    ) -> None:
        self.path = path if isinstance(path, RemoteFile) else Path(path)
        self.format = options.format or format_of(self.path)
        for kind, extensions in _NOT_TEXT.items():  # some would pass for text
            if not options.format and extension_of(path) in extensions:
                raise InputError(f"{display_name(self.path)} is {kind}.")
        is_named = options.format or self.format != "text" or extension_of(path) == ".txt"
        if options.field is not None and not is_named:  # as text, its syntax would count as words
            raise OptionError(
                f"`--field` is given, but the name of {display_name(self.path)} does not say its "
                "format. Give `--format` (jsonl, csv, tsv, parquet or text), or leave the file out."
            )
        if self.format == "text" and (options.no_header or str(options.field).isdecimal()):
            raise OptionError(
                f"{display_name(self.path)} would be read as plain text, which has no columns. "
                "Give `--format tsv` or `--format csv`."
            )
        self.has_header = not options.no_header
        self.size = size_of(self.path)
        self._paragraphs, self._as_documents = split_sentences, as_documents
        self._source = Source(self.path, options, "\n\n" if split_sentences else "\n")

    @property
    def position(self) -> int:
        """How many of the `size` bytes have been read."""
        return self._source.position

    @property
    def skipped(self) -> int:
        """How many bad records have been left out."""
        return self._source.skipped

    def at(self, path: InputFile) -> "Reader":
        """The same file, by a path that holds in any working folder."""
        moved = copy(self)
        moved.path, moved._source = path, replace(self._source, path=path)
        return moved

    def was_read(self, skipped: int) -> None:
        """By a copy in another process."""
        self._source.position, self._source.skipped = self.size or 0, skipped

    def blocks(self) -> Iterator[bytes]:
        """A few megabytes of valid UTF-8 at a time, in whole lines that each end in LF.

        Their concatenation depends only on the text, not on the format, encoding or line ends.
        With `as_documents`, those of a file with fields are `DocumentBlock`s.
        """
        if self.format == "text":
            self._rewind()
            return plain.blocks(self._source, self._paragraphs)
        if self._as_documents:
            from ngramdb.files.documents import DocumentBlock

            end = self._source.line_end
            return (DocumentBlock.of(r.texts, self.other_fields(r), end) for r in self.records())
        batches = self.records(keep_fields=False)
        return (buffers.join_lines(batch.texts, self._source.line_end) for batch in batches)

    def records(self, keep_fields: bool = True) -> Iterator[Records]:
        """A row for each record in order, empty ones included.

        Without `keep_fields`, which is faster, `fields` may be empty. The columns of JSON Lines
        can differ between batches, and one whose values share no type has the type `pa.json_()`.
        """
        self._rewind()
        if self.format == "text":
            batches = plain.records(self._source, self._paragraphs, keep_fields)
        elif self.format == "jsonl":
            from ngramdb.files import jsonl

            batches = jsonl.records(self._source, keep_fields)
        elif self.format == "parquet":
            from ngramdb.files import parquet

            batches = parquet.records(self._source, keep_fields)
        elif self.format in COPIED_FORMATS:
            batches = import_module(f"ngramdb.files.{self.format}").records(self._source)
        else:
            from ngramdb.files import delimited

            batches = delimited.records(self._source, self.format, keep_fields)
        return (batch for batch in batches if len(batch.texts))

    def other_fields(self, records: Records) -> pa.Table:
        """The fields of its records, without their text."""
        from ngramdb.files.documents import UNTYPED, without_text

        fields = without_text(records.fields, self._source.text_keys)
        return fields.replace_schema_metadata(UNTYPED if self.format in ("csv", "tsv") else None)

    def _rewind(self) -> None:
        self._source.position = self._source.skipped = 0
