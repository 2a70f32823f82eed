"""The steps by which a model arrives at one probability.

Probabilities and backoff weights are read from the model. Counts come from the SQL backoff lookup.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.errors import log
from ngramdb.models import scoring
from ngramdb.models.model import Context, Model
from ngramdb.models.rows import log_backoffs_of
from ngramdb.runtime import duck
from ngramdb.smoothing.base import Interpolating, Smoother
from ngramdb.smoothing.discounts import AbsoluteDiscounting
from ngramdb.smoothing.katz import Katz
from ngramdb.smoothing.methods import method_named
from ngramdb.storage.records import ModelRecord, State
from ngramdb.text.special import BOS, SPECIAL_WORDS, UNK

Row = dict[str, Any]
COUNTS = ("count", "context_total", "context_followers")
SCHEMA = pa.schema(
    {"n": pa.int64(), "ngram": pa.string(), "step": pa.string()}
    | dict.fromkeys((*COUNTS, "continuation_count", "continuation_total"), pa.int64())
    | dict.fromkeys(("discount", "adjusted_count", "backoff", "prob", "log10_prob"), pa.float64())
)


@dataclass(frozen=True)
class Lookups:
    """`Store.backoff` and `Store.sql`, over the sources that the model was trained on."""

    backoff: Callable[[list[str]], pa.Table]
    sql: Callable[[str, list[str]], Any]


def explain(model: Model, word: str, context: Context, state: State, lookups: Lookups) -> pa.Table:
    ids = model.ids([*model.context_tokens(context), model.one_token(word)])
    tokens = model.index.spell(ids.astype(np.int64))
    skips = model.index.rule.skips_lower_orders
    lengths = [len(ids)] if skips or ids[-1] == BOS else range(1, len(ids) + 1)
    rows = [_step(model, ids[-n:]) | {"n": n, "ngram": " ".join(tokens[-n:])} for n in lengths]
    if ids[-1] == BOS:
        rows[0] |= {"step": "never predicted", "backoff": None}
    elif reason := _why_no_counts(model.record, state):
        log.warning("Counts are left out: model %r %s.", model.name, reason)
        for row in rows:
            if row["step"] == "stored":
                row["backoff"] = None
    else:
        _add_counts(model, tokens, rows, lookups)
    if rows[0]["backoff"] is not None:
        uniform = 1 / (model.index.word_count - 1)
        rows.insert(
            0, {"n": 0, "step": "uniform", "prob": uniform, "log10_prob": np.log10(uniform)}
        )
    return pa.Table.from_pylist(rows, SCHEMA)


def _step(model: Model, ids: np.ndarray) -> Row:
    history = np.full(len(ids), scoring.UNSCORED, np.int8)
    history[-1] = len(ids) - 1
    log_probs, matched = scoring.score_stream(model.index.address, ids, history)
    backoff = log_backoffs_of(model.index, ids[None, :-1])[0] if len(ids) > 1 else None
    return {
        "step": "stored" if matched[-1] == len(ids) else "backed off",
        "backoff": None if backoff is None else 10 ** float(backoff),
        "prob": 10 ** float(log_probs[-1]),
        "log10_prob": float(log_probs[-1]),
    }


def _why_no_counts(record: ModelRecord, state: State) -> str | None:
    if record.recipe is None:
        return f"was not estimated from the store's counts ({record.smoothing})"
    if record.counts_version != state.counts_version:
        return "was trained before the store's counts last changed"
    if any(record.recipe.get(limit) for limit in ("min_count", "max_vocab", "vocab")):
        return "was trained on counts with a limited vocabulary, which the store does not keep"
    if any(segment.cutoff for segment in state.segments_of(record.recipe["sources"])):
        return "was trained on cut-off counts, whose followers do not add up to their contexts"
    return None


def _add_counts(model: Model, tokens: list[str], rows: list[Row], lookups: Lookups) -> None:
    smoother = method_named(model.smoothing)(**model.parameters)
    found = {counts["n"]: counts for counts in lookups.backoff(tokens).to_pylist()}
    for row in rows:
        n, ngram = row["n"], tokens[-row["n"] :]
        row |= {name: found[n][name] for name in COUNTS}
        count, total = row["count"], row["context_total"]
        if smoother.adjusts_counts and n < model.order and ngram[0] != SPECIAL_WORDS[BOS]:
            count = row["continuation_count"] = found[n]["continuation_count"]
            total = row["continuation_total"] = _continuation_total(ngram[:-1], lookups)
        if n == 1:
            row["backoff"] = _unigram_backoff(model, lookups)
        if total:
            row["adjusted_count"] = row["prob"] * total
        if not count:
            row["step"] = "backed off" if total else "unseen context"
        elif row["step"] != "stored":
            row["step"] = "pruned"
        else:
            row |= _seen_step(smoother, n, count)


def _seen_step(smoother: Smoother, order: int, count: int) -> Row:
    step: Row = {"step": "seen"}
    if isinstance(smoother, AbsoluteDiscounting | Katz):
        step["discount"] = count - float(smoother.discounted(order, np.array([count]))[0])
    if not isinstance(smoother, Interpolating):
        step["backoff"] = None
    return step


def _continuation_total(context: list[str], lookups: Lookups) -> int:
    is_context = " AND ".join(f"w{i + 1} = ?" for i in range(len(context))) or "true"
    query = duck.statement(
        __file__, "continuation_total", order=len(context) + 1, is_context=is_context
    )
    return int(lookups.sql(query, context).fetchall()[0][0])


def _unigram_backoff(model: Model, lookups: Lookups) -> float | None:
    """A model does not store it, but it is all that an unseen `<unk>` has."""
    unknown = SPECIAL_WORDS[UNK]
    (counts,) = lookups.backoff([unknown]).to_pylist()
    # Pruning words leaves a smaller vocabulary than the uniform was spread over.
    if counts["count"] or counts["context_followers"] != model.index.word_count - 2:
        return None
    return model.prob(unknown) * (model.index.word_count - 1)
