"""Copies text for a model that remembers, which must know where its documents end."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa

from ngramdb.files.corpus import Corpus
from ngramdb.files.writers import parquet_writer
from ngramdb.storage.checksums import fingerprint_of, sync
from ngramdb.storage.records import Files
from ngramdb.text import buffers
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

SCHEMA = pa.schema({"text": pa.large_string()})


def copy_documents(corpus: Corpus, tokenizer: Tokenizer, root: Path, folder: str) -> Files:
    """Each file with words becomes plain text or Parquet. Returns their paths from `root`."""
    (root / folder).mkdir()
    files, has_words = {}, [False] * len(corpus.readers)
    for number, pieces in groupby(corpus.documents("Reading"), itemgetter(0)):
        is_plain = corpus.readers[number].format == "text"
        name = f"{folder}/{number:08}.{'txt' if is_plain else 'parquet'}"
        for lines in _written(map(itemgetter(1), pieces), root / name, is_plain):
            has_words[number] = has_words[number] or _has_words(lines, tokenizer)
        if has_words[number]:
            sync(root / name)
            files[name] = fingerprint_of(root / name)
        else:
            (root / name).unlink()
    corpus.require_text(has_words)
    sync(root / folder)
    return files


def _written(pieces: Iterator[pa.Array], path: Path, is_plain: bool) -> Iterator[bytes]:
    """The lines of each piece, once it is in the file."""
    with path.open("wb") as file:
        if is_plain:
            for block in pieces:
                file.writelines([b"\n\n", block])  # as `copy_text` does
                yield block
            return
        with parquet_writer(file, SCHEMA) as write:
            for texts in pieces:
                write(pa.Table.from_arrays([texts], schema=SCHEMA))
                yield buffers.join_lines(texts, "\n")


def _has_words(lines: bytes, tokenizer: Tokenizer) -> bool:
    return len(Vocabulary().encode(tokenizer.normalize_block(lines)[0])) > 0
