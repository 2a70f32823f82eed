"""The columns that scoring adds to a record."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ngramdb.evaluation.filter.selection import MEASURES
from ngramdb.models.scores import LOG10_PROB, OOV, TOKENS, Scores, TokenScore, perplexity_of
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.arrays import constant, table_of, to_arrow, to_numpy, with_nulls
from ngramdb.text import buffers

DIFFERENCE = "cross_entropy_difference"
TOKEN_SCORES = "token_scores"


@dataclass(frozen=True)
class Scorer:
    model: TextModel
    minus: TextModel | None
    per_token: bool = False
    bos: bool = True
    eos: bool = True

    def columns(self, texts: pa.Array) -> pa.Table:
        """A row for each text. A value that is not defined is null."""
        verbatim, scores = self._score(self.model, texts)
        totals = scores.totals()
        log_probs, tokens = totals[LOG10_PROB], totals[TOKENS]
        columns: dict[str, Any] = {
            "log10_prob": log_probs,
            "tokens": tokens.astype(np.int64),
            "oov": totals[OOV].astype(np.int64),
            "perplexity": _defined(perplexity_of(log_probs, tokens)),
        }
        if not self.model.has_probabilities:
            columns["perplexity"] = pa.nulls(len(texts), pa.float64())
        if self.minus:
            other = self._score(self.minus, texts)[1].totals()[LOG10_PROB]
            with np.errstate(all="ignore"):
                columns[DIFFERENCE] = _defined(math.log2(10) * (other - log_probs) / tokens)
        if self.per_token:
            columns[TOKEN_SCORES] = _token_scores(scores, verbatim, tokens)
        return table_of(**columns)

    @property
    def schema(self) -> pa.Schema:
        return self.columns(buffers.from_words([""])).schema

    def measures(self, batch: pa.Table) -> np.ndarray:
        measures = np.empty(len(batch), MEASURES)
        measures["cost"], measures["perplexity"] = self._costs(batch), floats(batch["perplexity"])
        return measures

    def _costs(self, batch: pa.Table) -> np.ndarray:
        if self.minus:
            return floats(batch[DIFFERENCE])
        with np.errstate(all="ignore"):
            return np.asarray(-floats(batch["log10_prob"]) / floats(batch["tokens"]))

    def _score(self, model: TextModel, texts: pa.Array) -> tuple[pa.Array, Scores]:
        verbatim = model.tokenizer.normalize_array(texts)
        stream = model.layout.words.encode(*buffers.unpack(verbatim), self.bos, self.eos)
        return verbatim, Scores(model.layout, stream)


def _token_scores(scores: Scores, verbatim: pa.Array, sizes: np.ndarray) -> pa.Array:
    columns = [scores.tokens(verbatim), *map(to_arrow, scores.by_token())]
    tokens = pa.StructArray.from_arrays(columns, ["token", *TokenScore._fields])
    return pa.LargeListArray.from_arrays(to_arrow(np.append(0, sizes.cumsum()).astype(int)), tokens)


def floats(column: pa.ChunkedArray) -> np.ndarray:
    """With NaN for null."""
    return to_numpy(pc.coalesce(column.cast(pa.float64()), constant(np.nan)))


def _defined(values: np.ndarray) -> pa.Array:
    return with_nulls(values, ~np.isnan(values))
