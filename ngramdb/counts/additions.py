"""Adds files or strings to a source, each content once, in one commit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ngramdb.counts.chunks import Chunk
from ngramdb.counts.compaction import add_segment
from ngramdb.counts.ingest import TextCounter
from ngramdb.counts.rollup import Destination
from ngramdb.counts.shard_reading import ShardReader
from ngramdb.errors import InputError, log
from ngramdb.files.corpus import Corpus
from ngramdb.files.inputs import InputFile
from ngramdb.files.strings import TOKENS, string_blocks
from ngramdb.kept.writer import with_text
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Input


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
    inner_markers: int
    """How many `<s>` and `</s>` stood between words of a line, and so ended a sentence there."""


def add_files(
    transaction: Transaction, corpus: Corpus, source: str, allow_duplicates: bool
) -> IngestSummary:
    reading = ShardReader(corpus, transaction.scratch, transaction.resources)
    counter, chunks, digests = TextCounter(transaction), defaultdict(list), reading.digests
    with closing(reading.blocks()) as blocks:  # which waits for the workers that are reading
        for file, chunk in counter.tokenize(blocks):
            chunks[file].append(chunk)
    tokens = [sum(chunk.tokens for chunk in chunks[file]) for file in range(len(digests))]
    corpus.require_text(tokens)
    offered = {
        file: Input(source, digests[file], recorded_path(reader.path))
        for file, reader in enumerate(corpus.readers)
        if tokens[file]
    }
    new = offered if allow_duplicates else not_yet_held(offered, transaction.state.inputs)
    added = [chunk for file in new for chunk in chunks[file]]
    texts = [(entry.path, chunks[file]) for file, entry in new.items()]
    counted = _commit(transaction, counter, source, texts, new.values()) if new else (0, 0)
    skipped_files = len(offered) - len(new)
    return IngestSummary(
        source, *counted, len(new), skipped_files, corpus.skipped, *_changes(added)
    )


def add_texts(
    transaction: Transaction, texts: Iterable[str | Sequence[str]], source: str
) -> IngestSummary:
    counter = TextCounter(transaction)
    blocks = string_blocks(texts, counter.tokenizer, transaction.state.keep_text)
    chunks = [
        chunk for _, chunk in counter.tokenize(blocks, {TOKENS: counter.tokenizer.for_tokens})
    ]
    if not any(chunk.tokens for chunk in chunks):
        raise InputError("The texts are empty: they have no words to count.")
    counted = _commit(transaction, counter, source, [(None, chunks)], ())
    return IngestSummary(source, *counted, 0, 0, 0, *_changes(chunks))


def _changes(chunks: list[Chunk]) -> tuple[bool, int]:
    """What the tokenizer did that the user may not expect: the summary's last two fields."""
    if markers := sum(chunk.inner_markers for chunk in chunks):
        log.warning(
            "%d <s> or </s> stood in the middle of a line, and ended a sentence there. "
            "If they are HTML, remove them first.",
            markers,
        )
    if any(chunk.lost_symbols for chunk in chunks):
        log.warning(
            "Unicode white space, such as U+00A0 or U+0085, stood alone between spaces and was not "
            "counted. If such characters are words here, use `--tokenizer verbatim`."
        )
    return any(chunk.nfc_changed for chunk in chunks), markers


def _commit(
    transaction: Transaction,
    counter: TextCounter,
    source: str,
    texts: Sequence[tuple[str | None, list[Chunk]]],
    inputs: Iterable[Input],
) -> tuple[int, int]:
    """`texts` has the path and the chunks of each file. Returns the sentences and words."""
    chunks = [chunk for _, own in texts for chunk in own]
    segment = counter.count(chunks, Destination.within(transaction, source))
    if transaction.state.keep_text:
        blocks = [(path, list(map(counter.kept, own))) for path, own in texts]
        segment = with_text(transaction, segment, blocks)
    add_segment(transaction, segment, inputs)
    return segment.sentences, segment.words


def recorded_path(path: InputFile) -> str:
    shown = path.resolve() if isinstance(path, Path) and path.is_file() else path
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
