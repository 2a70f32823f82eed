"""Several input files read as one text."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ngramdb.errors import InputError, log
from ngramdb.files.inputs import display_name, expand
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from ngramdb.files.remote import RemoteFile
from ngramdb.files.source import Records, report_skipped
from ngramdb.runtime.paths import Paths, is_remote, listed_paths, user_path
from ngramdb.runtime.progress import progress
from ngramdb.runtime.urls import without_secrets
from ngramdb.text.tokenizers import Tokenizer


class Corpus:
    def __init__(
        self, paths: Paths, tokenizer: Tokenizer, options: ReadOptions, as_documents: bool = False
    ) -> None:
        given = listed_paths(paths)
        local = [path for path in given if not (is_remote(path) or isinstance(path, RemoteFile))]
        self.named = set(map(user_path, local))
        self._urls = {without_secrets(str(path)) for path in given if is_remote(path)}
        self._options = options
        self.readers = [
            Reader(
                path, options, split_sentences=tokenizer.split_sentences, as_documents=as_documents
            )
            for path in expand(given)
        ]

    @property
    def skipped(self) -> int:
        return sum(reader.skipped for reader in self.readers)

    def blocks(self, description: str) -> Iterator[tuple[int, bytes]]:
        """Each block of lines, with the number of its file."""
        for number, reader, report in self.tracked(description):
            for block in reader.blocks():
                yield number, block
                report()

    def documents(self, description: str) -> Iterator[tuple[int, bytes | pa.Array]]:
        """Like `blocks`, but a file with fields gives the texts of its records."""
        for number, reader, report in self.tracked(description):
            is_plain = reader.format == "text"
            for piece in reader.blocks() if is_plain else reader.records(keep_fields=False):
                yield number, piece.texts if isinstance(piece, Records) else piece
                report()

    def records(self, description: str, keep_fields: bool = True) -> Iterator[Records]:
        return (records for _, records in self.numbered_records(description, keep_fields))

    def numbered_records(
        self, description: str, keep_fields: bool
    ) -> Iterator[tuple[int, Records]]:
        """Each batch of records, with the number of its file."""
        for number, reader, report in self.tracked(description):
            for records in reader.records(keep_fields):
                yield number, records
                report()

    def require_text(self, tokens: Sequence[int] | np.ndarray) -> None:
        """Refuse an empty file, given each one's tokens. A folder may have some empty shards."""
        for reader, count in zip(self.readers, tokens, strict=True):
            if count:
                continue
            name = display_name(reader.path)
            is_named = reader.path in self.named or name in self._urls
            if not any(tokens) or (is_named and not self._options.skip_bad_records):
                raise InputError(f"{name} is empty: it has no words. Name files that hold text.")
            log.warning("%s has no words, and was left out.", name)

    def tracked(self, description: str) -> Iterator[tuple[int, Reader, Callable[[], None]]]:
        """Each file's number and reader, and what reports how far that has come."""
        sizes = [reader.size for reader in self.readers]
        with progress(description, None if None in sizes else sum(filter(None, sizes))) as report:
            done = 0
            for number, reader in enumerate(self.readers):
                yield number, reader, lambda: report(done + reader.position)  # noqa: B023
                done += reader.position
                report_skipped(display_name(reader.path), reader.skipped)
