"""The columns that scoring adds to a record."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.models import scoring
from ngramdb.models.model import Model
from ngramdb.models.scores import perplexity_of
from ngramdb.runtime.arrays import to_arrow
from ngramdb.text import buffers
from ngramdb.text.special import BOS, EOS, SPECIAL_WORDS, UNK

DIFFERENCE = "cross_entropy_difference"
TOKEN_SCORES = "token_scores"


@dataclass(frozen=True)
class Scorer:
    model: Model
    minus: Model | None
    per_token: bool
    bos: bool
    eos: bool

    def columns(self, texts: pa.Array) -> pa.Table:
        """A row for each text. A value that is not defined is null."""
        scored = _Stream(self.model, texts, self.bos, self.eos)
        log_probs, tokens = scored.totals[scoring.LOG10_PROB], scored.totals[scoring.TOKENS]
        columns = {
            "log10_prob": to_arrow(log_probs),
            "tokens": to_arrow(tokens.astype(np.int64)),
            "oov": to_arrow(scored.totals[scoring.OOV].astype(np.int64)),
            "perplexity": _defined(perplexity_of(log_probs, tokens)),
        }
        if not self.model.has_probabilities:
            columns["perplexity"] = pa.nulls(len(texts), pa.float64())
        if self.minus:
            other = _Stream(self.minus, texts, self.bos, self.eos).totals[scoring.LOG10_PROB]
            with np.errstate(all="ignore"):
                columns[DIFFERENCE] = _defined(math.log2(10) * (other - log_probs) / tokens)
        if self.per_token:
            columns[TOKEN_SCORES] = scored.token_scores()
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def costs(self, batch: pa.Table) -> np.ndarray:
        """What ranks rows: the lowest is the best, and NaN the worst."""
        if self.minus:
            return floats(batch[DIFFERENCE])
        with np.errstate(all="ignore"):
            return np.asarray(-floats(batch["log10_prob"]) / floats(batch["tokens"]))


def floats(column: pa.ChunkedArray) -> np.ndarray:
    """With NaN for null."""
    values = pc.coalesce(column.cast(pa.float64()), to_arrow([np.nan])[0])
    return np.from_dlpack(values.combine_chunks())


def _defined(values: np.ndarray) -> pa.Array:
    validity = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little"))
    return pa.Array.from_buffers(pa.float64(), len(values), [validity, pa.py_buffer(values)])


class _Stream:
    """Texts that have been through the scorer."""

    def __init__(self, model: Model, texts: pa.Array, bos: bool, eos: bool) -> None:
        self._model, address = model, model.index.address
        self._texts = model.tokenizer.normalize_array(texts)
        text, offsets = buffers.unpack(self._texts)
        self._ids, history, bounds = scoring.encode_records(address, text, offsets, bos, eos)
        self._log_probs, self._orders = scoring.score_stream(address, self._ids, history)
        self.totals = scoring.total_records(self._ids, history, self._log_probs, bounds)

    def token_scores(self) -> pa.Array:
        scored = self._ids != BOS
        ids = self._ids[scored]
        columns = {
            "token": self._spell(ids),
            "log10_prob": to_arrow(self._log_probs[scored]),
            "order": to_arrow(self._orders[scored]),
            "oov": to_arrow(ids == UNK),
        }
        bounds = np.concatenate([[0], self.totals[scoring.TOKENS].cumsum()]).astype(np.int64)
        tokens = pa.StructArray.from_arrays(list(columns.values()), list(columns))
        return pa.LargeListArray.from_arrays(to_arrow(bounds), tokens)

    def _spell(self, ids: np.ndarray) -> pa.Array:
        """The tokens as they were written, which for unknown words only the text can tell."""
        pieces = buffers.split_tokens(self._texts).flatten()
        is_word = pc.invert(pc.is_in(pieces, buffers.from_words(["", *SPECIAL_WORDS[BOS:]])))
        unknown = pieces.filter(is_word).filter(to_arrow(ids[ids != EOS] == UNK))
        known = self._model.index.words.take(to_arrow(ids))
        return pc.replace_with_mask(known, to_arrow(ids == UNK), unknown)
