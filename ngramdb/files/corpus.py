"""Several input files read as one text."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ngramdb.errors import InputError, log
from ngramdb.files.inputs import display_name, expand
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader, Records
from ngramdb.runtime.paths import Paths, listed_paths, user_path
from ngramdb.runtime.progress import progress
from ngramdb.text.tokenizers import Tokenizer


class Corpus:
    def __init__(self, paths: Paths, tokenizer: Tokenizer, options: ReadOptions) -> None:
        given = listed_paths(paths)
        self.named = set(map(user_path, given))
        self._options = options
        self.readers = [
            Reader(path, options, split_sentences=tokenizer.split_sentences)
            for path in expand(given)
        ]

    @property
    def skipped(self) -> int:
        return sum(reader.skipped for reader in self.readers)

    def blocks(self, description: str) -> Iterator[tuple[int, bytes]]:
        """Each block of lines, with the number of its file."""
        for number, reader, report in self._tracked(description):
            for block in reader.blocks():
                yield number, block
                report()

    def records(self, description: str, keep_fields: bool = True) -> Iterator[Records]:
        return (records for _, records in self.numbered_records(description, keep_fields))

    def numbered_records(
        self, description: str, keep_fields: bool
    ) -> Iterator[tuple[int, Records]]:
        """Each batch of records, with the number of its file."""
        for number, reader, report in self._tracked(description):
            for records in reader.records(keep_fields):
                yield number, records
                report()

    def require_text(self, tokens: Sequence[int] | np.ndarray) -> None:
        """Refuse an empty file, given each one's tokens. A folder may have some empty shards."""
        for reader, count in zip(self.readers, tokens, strict=True):
            if count:
                continue
            name = display_name(reader.path)
            if not any(tokens) or (
                reader.path in self.named and not self._options.skip_bad_records
            ):
                raise InputError(f"{name} is empty: it has no words. Name files that hold text.")
            log.warning("%s has no words, and was left out.", name)

    def _tracked(self, description: str) -> Iterator[tuple[int, Reader, Callable[[], None]]]:
        sizes = [reader.size for reader in self.readers]
        with progress(description, None if None in sizes else sum(filter(None, sizes))) as report:
            done = 0
            for number, reader in enumerate(self.readers):
                yield number, reader, lambda: report(done + reader.position)  # noqa: B023
                done += reader.position
                if reader.skipped:
                    name = display_name(reader.path)
                    log.warning("%s: skipped %d bad record(s).", name, reader.skipped)
