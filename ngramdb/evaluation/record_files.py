"""A row for each record of some files, written to a file as the rows come."""

from collections.abc import Iterator
from itertools import chain

import pyarrow as pa

from ngramdb.files.corpus import Corpus
from ngramdb.files.outputs import check_output, open_output, result_format
from ngramdb.files.writers import write_batches
from ngramdb.runtime.paths import AnyPath, user_path


def write_rows(output: AnyPath, corpus: Corpus, batches: Iterator[pa.Table]) -> None:
    """There is at least one batch, and all have the same columns."""
    format = result_format(path := user_path(output))
    check_output(path, [reader.path for reader in corpus.readers])
    with open_output(path) as file:
        first = next(batches)
        write_batches(file, format, first.schema, chain([first], batches))
