"""Adding text to a store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ngramdb.api.base import StoreBase
from ngramdb.errors import InputError, log
from ngramdb.files.options import ReadOptions
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import DEFAULT_SOURCE, Input, check_name

if TYPE_CHECKING:
    from ngramdb.counts.ingest import Chunk, TextCounter
    from ngramdb.runtime.paths import AnyPath


@dataclass(frozen=True)
class IngestSummary:
    """What one ingest added."""

    source: str
    sentences: int
    words: int
    files: int
    skipped_files: int
    """Files whose content the source already held."""
    skipped_records: int
    nfc_changed: bool
    """Whether Unicode normalization respelt any word."""


class Ingesting(StoreBase):
    def ingest(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        source: str = DEFAULT_SOURCE,
        field: str | None = None,
        encoding: str = "utf-8",
        format: str | None = None,
        skip_bad_records: bool = False,
        allow_duplicates: bool = False,
        **resources: Unpack[ResourceOptions],
    ) -> IngestSummary:
        """Count files, folders or globs into a source, in one commit."""
        import xxhash

        from ngramdb.files.corpus import Corpus

        check_name("source", source)
        corpus = Corpus(
            paths, self.tokenizer, ReadOptions(field, encoding, skip_bad_records, format)
        )
        digests = [xxhash.xxh3_128() for _ in corpus.readers]

        def hashed_blocks() -> Iterable[tuple[int, bytes]]:
            for file, block in corpus.blocks("Reading"):
                digests[file].update(block)
                yield file, block

        with self._write(**resources) as (transaction, chosen):
            counter = self._counter(transaction, chosen)
            chunks = defaultdict(list)
            for file, chunk in counter.tokenize(hashed_blocks()):
                chunks[file].append(chunk)
            tokens = [sum(chunk.tokens for chunk in chunks[i]) for i in range(len(digests))]
            corpus.require_text(tokens)
            offered = {
                file: Input(source, digests[file].hexdigest(), recorded_path(reader.path))
                for file, reader in enumerate(corpus.readers)
                if tokens[file]
            }
            new = offered if allow_duplicates else not_yet_held(offered, transaction.state.inputs)
            added = [chunk for file in new for chunk in chunks[file]]
            counted = _commit(transaction, counter, source, added, new.values()) if new else (0, 0)
        skipped_files, respelt = len(offered) - len(new), any(chunk.nfc_changed for chunk in added)
        return IngestSummary(source, *counted, len(new), skipped_files, corpus.skipped, respelt)

    def ingest_texts(
        self,
        texts: Iterable[str],
        *,
        source: str = DEFAULT_SOURCE,
        **resources: Unpack[ResourceOptions],
    ) -> IngestSummary:
        """Count strings into a source, in one commit. Each line of each string is a sentence."""
        from ngramdb.files.strings import string_blocks

        check_name("source", source)
        blocks = ((0, block) for block in string_blocks(texts, self.tokenizer))
        with self._write(**resources) as (transaction, chosen):
            counter = self._counter(transaction, chosen)
            chunks = [chunk for _, chunk in counter.tokenize(blocks)]
            if not any(chunk.tokens for chunk in chunks):
                raise InputError("The texts are empty: they have no words to count.")
            counted = _commit(transaction, counter, source, chunks, ())
        return IngestSummary(source, *counted, 0, 0, 0, any(chunk.nfc_changed for chunk in chunks))

    def _counter(self, transaction: Transaction, resources: Resources) -> TextCounter:
        from ngramdb.counts.ingest import TextCounter
        from ngramdb.counts.word_ids import Numbering

        numbering = Numbering(self.path, transaction.state.segments)
        return TextCounter(self.tokenizer, numbering, transaction.scratch, resources)


def _commit(
    transaction: Transaction,
    counter: TextCounter,
    source: str,
    chunks: list[Chunk],
    inputs: Iterable[Input],
) -> tuple[int, int]:
    """Returns the sentences and words that were added."""
    from ngramdb.counts.rollup import Destination

    state = transaction.state
    segment = counter.count(chunks, Destination.within(transaction, source))
    transaction.commit(
        segments=(*state.segments, segment),
        inputs=(*state.inputs, *inputs),
        counts_version=state.counts_version + 1,
    )
    return segment.sentences, segment.words


def recorded_path(path: Path) -> str:
    shown = path.resolve() if path.is_file() else path
    return str(shown).encode(errors="backslashreplace").decode()


def not_yet_held(offered: dict[int, Input], held: Iterable[Input]) -> dict[int, Input]:
    known = {(entry.source, entry.digest) for entry in held}
    new = {}
    for file, entry in offered.items():
        if (entry.source, entry.digest) in known:
            log.warning(
                "Skipped %s: its content is already in source %r. "
                "Use `--allow-duplicates` to count it again.",
                "standard input" if entry.path == "-" else entry.path,
                entry.source,
            )
        else:
            known.add((entry.source, entry.digest))
            new[file] = entry
    return new
