"""The steps by which a model arrives at one probability.

Probabilities and backoff weights are read from the model. Counts come from the SQL backoff lookup.
"""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from ngramdb.building.recipe import WORD_OPTIONS
from ngramdb.errors import log
from ngramdb.models.ensemble.model import Ensemble
from ngramdb.models.interface import BackoffModel
from ngramdb.models.text_model import Context, TextModel
from ngramdb.models.words import Stream
from ngramdb.runtime import duck
from ngramdb.smoothing.base import Interpolating, Smoother
from ngramdb.smoothing.discounts import AbsoluteDiscounting
from ngramdb.smoothing.katz import Katz
from ngramdb.smoothing.methods import method_named
from ngramdb.sql.database import Database
from ngramdb.sql.readers import Readers
from ngramdb.storage.records import ModelRecord, State
from ngramdb.text.special import BOS, SPECIAL_WORDS, UNK

Row = dict[str, Any]
COUNTS = ("count", "context_total", "context_followers")
SCHEMA = pa.schema(
    {"n": pa.int64(), "ngram": pa.string(), "step": pa.string()}
    | dict.fromkeys((*COUNTS, "continuation_count", "continuation_total"), pa.int64())
    | dict.fromkeys(("discount", "adjusted_count", "backoff", "prob", "log10_prob"), pa.float64())
)


def explain(
    model: TextModel, word: str, context: Context, state: State, readers: Readers
) -> pa.Table:
    ids = model.ngram_ids(word, context)
    if isinstance(model.layout, Ensemble):
        return _parts(model.layout, ids)
    layout = model.listing
    tokens = layout.words.spell(ids.astype(np.int64))
    skips = layout.rule.skips_lower_orders
    lengths = [len(ids)] if skips or ids[-1] == BOS else range(1, len(ids) + 1)
    rows = [
        _step(layout, ids[None, -n:]) | {"n": n, "ngram": " ".join(tokens[-n:])} for n in lengths
    ]
    if ids[-1] == BOS:
        rows[0] |= {"step": "never predicted", "backoff": None}
    elif reason := _why_no_counts(model.record, state):
        log.warning("Counts are left out: model %r %s.", model.name, reason)
        for row in rows:
            if row["step"] == "stored":
                row["backoff"] = None
    else:
        _add_counts(model, tokens, rows, readers.database((model.record.recipe or {})["sources"]))
    if rows[0]["backoff"] is not None:
        uniform = 1 / (len(model.layout.words) - 1)
        rows.insert(
            0, {"n": 0, "step": "uniform", "prob": uniform, "log10_prob": np.log10(uniform)}
        )
    return pa.Table.from_pylist(rows, SCHEMA)


def _parts(ensemble: Ensemble, ids: np.ndarray) -> pa.Table:
    """A row for each part and cache, and one for their weighted sum."""
    names, owners = ensemble.sources.names, ensemble.sources.owners
    weights, masses, probs = ensemble.weigh(ids)

    def means(by: np.ndarray) -> list[float]:
        totals = np.bincount(owners, by)
        return list(np.bincount(owners, by * probs) / np.where(totals, totals, 1))

    log10_prob = float(ensemble.log_probs(ids[None])[0])
    columns = {
        "part": [*names, "ensemble"],
        "prob_alone": [*means(masses), None],
        "weight": [*np.bincount(owners, weights), None],
        "prob": [*means(weights), 10**log10_prob],
        "log10_prob": [*(math.log10(p) if p else -math.inf for p in means(weights)), log10_prob],
    }
    return pa.table(columns)


def _step(layout: BackoffModel, ngram: np.ndarray) -> Row:
    log_probs, matched = layout.score(Stream.of_rows(ngram))
    backoff = layout.log_backoffs(ngram[:, :-1])[0] if ngram.size > 1 else None
    return {
        "step": "stored" if matched[-1] == ngram.size else "backed off",
        "backoff": None if backoff is None else 10 ** float(backoff),
        "prob": 10 ** float(log_probs[-1]),
        "log10_prob": float(log_probs[-1]),
    }


def _why_no_counts(record: ModelRecord, state: State) -> str | None:
    if record.recipe is None:
        return f"was not estimated from the store's counts ({record.smoothing})"
    if record.counts_version != state.counts_version:
        return "was trained before the store's counts last changed"
    if any(record.recipe.get(option) for option in WORD_OPTIONS if option != "shared_vocab"):
        return "was trained on counts with a chosen vocabulary, which the store does not keep"
    if record.recipe.get("where") is not None:
        return "was trained on some of the documents, whose counts the store does not keep apart"
    if record.recipe.get("max_ngrams") or record.recipe.get("max_size"):
        return "was trained to a size, which moves counts from the dropped n-grams to shorter ones"
    if any(segment.cutoff for segment in state.segments_of(record.recipe["sources"])):
        return "was trained on cut-off counts, whose followers do not add up to their contexts"
    return None


def _add_counts(model: TextModel, tokens: list[str], rows: list[Row], database: Database) -> None:
    smoother = method_named(model.smoothing)(**model.parameters)
    found = {counts["n"]: counts for counts in database.backoff(tokens).to_pylist()}
    for row in rows:
        n, ngram = row["n"], tokens[-row["n"] :]
        row |= {name: found[n][name] for name in COUNTS}
        count, total = row["count"], row["context_total"]
        if smoother.adjusts_counts and n < model.order and ngram[0] != SPECIAL_WORDS[BOS]:
            count = row["continuation_count"] = found[n]["continuation_count"]
            total = row["continuation_total"] = _continuation_total(ngram[:-1], database)
        if n == 1:
            row["backoff"] = _unigram_backoff(model, database)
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


def _continuation_total(context: list[str], database: Database) -> int:
    is_context = " AND ".join(f"w{i + 1} = ?" for i in range(len(context))) or "true"
    query = duck.statement(
        __file__, "continuation_total", order=len(context) + 1, is_context=is_context
    )
    return int(database.sql(query, context).fetchall()[0][0])


def _unigram_backoff(model: TextModel, database: Database) -> float | None:
    """A model does not store it, but it is all that an unseen `<unk>` has."""
    unknown = SPECIAL_WORDS[UNK]
    (counts,) = database.backoff([unknown]).to_pylist()
    # Pruning words leaves a smaller vocabulary than the uniform was spread over.
    is_whole = counts["context_followers"] == len(model.layout.words) - 2
    if counts["count"] or not (is_whole or (model.record.recipe or {}).get("shared_vocab")):
        return None
    return model.prob(unknown) * (len(model.layout.words) - 1)
