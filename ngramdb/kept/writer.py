"""Adds the text and the documents to a segment: those of an ingest, or of the segments it joins."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ngramdb.files.documents import UNTYPED, report_renamed
from ngramdb.files.writers import parquet_writer
from ngramdb.kept.intake import RENAMED, Block
from ngramdb.kept.lengths import LENGTHS, last_id, read_lengths, write_lengths
from ngramdb.kept.table import DOCUMENTS, OWN_COLUMNS, union
from ngramdb.kept.volumes import Part, stored_parts, with_starts, write_volumes
from ngramdb.runtime import duck
from ngramdb.runtime.arrays import constant, to_arrow, to_numpy
from ngramdb.storage.checksums import check_folder, fingerprint_of, sync
from ngramdb.storage.folder import Transaction
from ngramdb.storage.records import Fingerprint, Segment

Inputs = Sequence[tuple[str | None, Sequence[Block]]]
"""The path of each file, and its blocks in order."""


def with_text(transaction: Transaction, segment: Segment, inputs: Inputs) -> Segment:
    root, scratch = transaction.root, Path(tempfile.mkdtemp(dir=transaction.scratch))
    last = max((last_id(root, old) for old in transaction.state.segments), default=0)
    staged = _Staging(segment.source, last + 1)
    paths = staged.write(inputs, scratch)
    bits = _last_word_id(root, segment).bit_length()
    parts = [
        Part(block.words + 2 * block.sentences, bits, partial(_marked, block.ids))
        for _, blocks in inputs
        for block in blocks
    ]
    report_renamed(staged.renamed)
    return _completed(transaction, segment, parts, paths, np.hstack(staged.lengths), staged.untyped)


def with_joined_text(transaction: Transaction, joined: Segment, old: Sequence[Segment]) -> Segment:
    root = transaction.root
    for segment in old:
        check_folder(root / segment.folder, segment.files)
    lengths = {segment.folder: read_lengths(root, segment) for segment in old}
    old = sorted(old, key=lambda segment: lengths[segment.folder][0, 0])
    parts = [part for segment in old for part in stored_parts(root, segment)]
    paths = [root / segment.folder / DOCUMENTS for segment in old]
    return _completed(
        transaction, joined, parts, paths, np.hstack([lengths[s.folder] for s in old])
    )


def _completed(
    transaction: Transaction,
    segment: Segment,
    parts: list[Part],
    tables: list[Path],
    lengths: np.ndarray,
    untyped: Iterable[str] = (),
) -> Segment:
    folder = transaction.root / segment.folder
    files = write_volumes(folder, parts, transaction.resources)
    files[LENGTHS] = write_lengths(folder, lengths)
    files[DOCUMENTS] = _write_table(transaction, tables, set(untyped), folder / DOCUMENTS)
    return replace(segment, files=segment.files | files)


def _write_table(
    transaction: Transaction, tables: list[Path], untyped: set[str], path: Path
) -> Fingerprint:
    with duck.task_connection(transaction.scratch, transaction.resources.task_memory) as db:
        options = (
            "FORMAT parquet, COMPRESSION zstd, PARQUET_VERSION v2, ROW_GROUP_SIZE_BYTES '32MB'"
        )
        db.execute("SET preserve_insertion_order = false")  # which that limit needs
        rows = union(db, tables, untyped) + " ORDER BY id" * (len(tables) > 1)
        db.execute(f"COPY ({rows}) TO {duck.literal(str(path))} ({options})")
    sync(path)
    return fingerprint_of(path)


def _last_word_id(root: Path, segment: Segment) -> int:
    (name,) = (name for name in segment.files if name.startswith("ngrams_1/"))
    return int(to_numpy(pq.ParquetFile(root / segment.folder / name).read(["w1"])[0]).max())


def _marked(ids: Callable[[], np.ndarray]) -> list[np.ndarray]:
    return [with_starts(ids())]


class _Staging:
    """Numbers the documents, and writes a scratch file for each run that has the same fields."""

    def __init__(self, source: str, first_id: int) -> None:
        self._source, self._next_id = source, first_id
        self.lengths: list[np.ndarray] = []
        self.renamed: dict[str, str] = {}
        self.untyped: set[str] = set()

    def write(self, inputs: Inputs, folder: Path) -> list[Path]:
        batches = (batch for path, blocks in inputs for batch in self._batches(path, blocks))
        paths: list[Path] = []
        for schema, run in groupby(batches, lambda batch: batch.schema):
            paths.append(folder / f"{len(paths)}.parquet")
            with paths[-1].open("wb") as file, parquet_writer(file, schema) as write:
                for batch in run:
                    write(batch)
        return paths

    def _batches(self, path: str | None, blocks: Sequence[Block]) -> Iterator[pa.Table]:
        done = 0
        for note in _notes(blocks):
            words, sentences = map(to_numpy, note.columns[:2])
            numbers = np.arange(len(note))
            self.lengths.append(np.stack([self._next_id + numbers, words, sentences]))
            self.renamed |= json.loads((note.schema.metadata or {}).get(RENAMED, "{}"))
            self.untyped |= {f.name.lower() for f in note.schema if f.metadata == UNTYPED}
            own = [
                to_arrow(self._next_id + numbers),
                _repeated(self._source, len(note)),
                _repeated(path, len(note)),
                to_arrow(done + 1 + numbers),
                note[0],
            ]
            names = [*OWN_COLUMNS, *note.column_names[2:]]
            yield pa.Table.from_arrays([*own, *note.columns[2:]], names)
            self._next_id, done = self._next_id + len(note), done + len(note)


def _notes(blocks: Sequence[Block]) -> Iterator[pa.Table]:
    if blocks[0].note.exists():
        for block in blocks:
            with pa.OSFile(str(block.note)) as file:
                yield pa.ipc.open_stream(file).read_all()
    else:
        totals = sum(block.words for block in blocks), sum(block.sentences for block in blocks)
        yield pa.Table.from_arrays([to_arrow([total]) for total in totals], ["words", "sentences"])


def _repeated(text: str | None, rows: int) -> pa.Array:
    if text is None:
        return pa.nulls(rows, pa.large_string())
    return pa.repeat(constant(text), rows)
