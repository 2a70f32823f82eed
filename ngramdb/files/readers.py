"""One way to read every input format: as blocks of lines, or as records with their fields."""

from collections.abc import Iterator
from pathlib import Path

from ngramdb.errors import InputError, OptionError
from ngramdb.files import plain
from ngramdb.files.inputs import display_name, extension_of, format_of
from ngramdb.files.options import ReadOptions
from ngramdb.files.source import Records, Source
from ngramdb.runtime.paths import STANDARD_STREAM, AnyPath
from ngramdb.text import buffers

__all__ = ["Reader", "Records"]
_ARCHIVES = (".tar", ".tgz", ".zip", ".7z")


class Reader:
    """Reads one file in bounded memory.

    With `split_sentences`, paragraphs are kept whole. `limit_words` refuses very long runs without
    a space; turn it off for a tokenizer that cuts them up (see `Tokenizer.splits_on_spaces`).
    """

    def __init__(
        self,
        path: AnyPath,
        options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
        *,
        split_sentences: bool = False,
        limit_words: bool = True,
    ) -> None:
        self.path = Path(path)
        self.format = options.format or format_of(self.path)
        if not options.format and extension_of(path) in _ARCHIVES:  # tar would pass for text
            raise InputError(f"{path} is an archive. Unpack it, and name the files or the folder.")
        is_named = options.format or self.format != "text" or extension_of(path) == ".txt"
        if options.field is not None and not is_named:  # as text, its syntax would count as words
            raise OptionError(
                f"`--field` is given, but the name of {display_name(self.path)} does not say its "
                "format. Give `--format` (jsonl, csv, tsv, parquet or text), or leave the file out."
            )
        on_disk = self.path != STANDARD_STREAM and self.path.is_file()
        #: Bytes of the file on disk, or None for a pipe.
        self.size = self.path.stat().st_size if on_disk else None
        self._paragraphs = split_sentences
        self._source = Source(self.path, options, limit_words)

    @property
    def position(self) -> int:
        """How many of the `size` bytes have been read."""
        return self._source.position

    @property
    def skipped(self) -> int:
        """How many bad records have been left out."""
        return self._source.skipped

    def blocks(self) -> Iterator[bytes]:
        """A few megabytes of valid UTF-8 at a time, in whole lines that each end in LF.

        Their concatenation depends only on the text, not on the format, encoding or line ends.
        """
        if self.format == "text":
            self._rewind()
            return plain.blocks(self._source, self._paragraphs)
        end = "\n\n" if self._paragraphs else "\n"
        return (buffers.join_lines(batch.texts, end) for batch in self.records(keep_fields=False))

    def records(self, keep_fields: bool = True) -> Iterator[Records]:
        """A row for each record in order, empty ones included.

        Without `keep_fields`, which is faster, `fields` has no columns. The columns of JSON Lines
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
        else:
            from ngramdb.files import delimited

            batches = delimited.records(self._source, self.format, keep_fields)
        return (batch for batch in batches if len(batch.texts))

    def _rewind(self) -> None:
        self._source.position = self._source.skipped = 0
