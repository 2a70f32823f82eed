"""Words as speech recognition counts them: between white space, whatever the model's tokens are."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.runtime.kernels import kernel
from ngramdb.text import buffers

NO_REFERENCE = -1


def words_and_errors(texts: pa.Array, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each text's words, and its edit distance from the text whose index `references` gives."""
    pieces = pc.utf8_split_whitespace(texts)
    spellings = pieces.flatten()
    is_word = np.diff(buffers.unpack(spellings)[1]) > 0
    ids = np.from_dlpack(spellings.dictionary_encode().indices)[is_word]
    bounds = np.append(0, is_word.cumsum())[np.asarray(np.from_dlpack(pieces.offsets), int)]
    return np.diff(bounds), _distances(ids, bounds, references)


@kernel
def _distances(ids: Any, bounds: Any, references: Any) -> Any:
    """Levenshtein's, one row at a time. RapidFuzz was no faster, and would be a dependency."""
    distances = np.zeros(len(references), np.int64)
    for text, reference in enumerate(references):
        if reference == NO_REFERENCE:
            continue
        right = ids[bounds[reference] : bounds[reference + 1]]
        row = np.arange(len(right) + 1)
        for word in ids[bounds[text] : bounds[text + 1]]:
            diagonal = row[0]
            row[0] += 1
            for at in range(len(right)):
                above = row[at + 1]
                row[at + 1] = min(above + 1, row[at] + 1, diagonal + (word != right[at]))
                diagonal = above
        distances[text] = row[-1]
    return distances
