"""Lists of n-grams ranked in SQL: by frequency, by association, and by keyness."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ngramdb.errors import OptionError
from ngramdb.runtime import guard
from ngramdb.sql.database import Database, Session
from ngramdb.sql.scans import Scans, spelled, statement, word_columns
from ngramdb.storage.sums import Table
from ngramdb.text.patterns import escaped, pattern_tokens

if TYPE_CHECKING:
    import pyarrow as pa

    from ngramdb.documents.collection import Documents
    from ngramdb.sql.readers import Readers
    from ngramdb.sql.text_counts import TextCounts

WIDEST_WINDOW, LONGEST_TOP = 100, 1000


def _deviance(observed: str, expected: str) -> str:
    """One cell's term of a log-likelihood ratio."""
    return (
        f"CASE WHEN {observed} > 0 THEN ({observed}) * ln(({observed}) / ({expected})) ELSE 0 END"
    )


_CELLS = (
    _deviance("count", "expected"),
    _deviance("firsts - count", "firsts - expected"),
    _deviance("seconds - count", "seconds - expected"),
    _deviance("total - firsts - seconds + count", "total - firsts - seconds + expected"),
)
ASSOCIATION = {
    "log-likelihood": f"2 * sign(count - expected) * ({' + '.join(_CELLS)})",
    "pmi": "log2(count / expected)",
    "t-score": "(count - expected) / sqrt(count)",
    "logdice": "14 + log2(2 * count / (firsts + seconds))",
}
KEYNESS = {"log-likelihood": "log_likelihood", "log-ratio": "log_ratio"}


def top(database: Database, order: int, limit: int | None, where: str | None) -> pa.Table:
    if database.state.check_length(order) > database.state.order:
        if order > LONGEST_TOP:
            raise OptionError(f"`--order` must be at most {LONGEST_TOP:,}, not {order}.")
        return _in_text(database, ["*"] * order, limit, where)
    session, leaders = database.session(), spelled("leaders", order)
    counts, words = f"raw.counts_{order}", database.scans.words
    if where is not None:
        chosen = _text_counts(session, database.documents, where)
        counts, words = chosen.ngrams(order), chosen.words
    query = statement("top_ngrams", counts=counts, words=word_columns(order), spelled=leaders)
    return _ranked(session, query, limit, words=words)


def frequent_matches(
    database: Database, pattern: str | Sequence[str], limit: int | None, where: str | None
) -> pa.Table:
    session, parts = database.session(), pattern_tokens(database.state.rules, pattern)
    database.state.check_phrase(parts)
    if where is not None or len(parts) > database.state.order:
        return _in_text(database, parts, limit, where)
    if sum("*" not in part for part in parts) < 2:
        database.add_up([None], Table(len(parts)))
    query = statement("frequent_matches", matches=f"raw.search_{len(parts)}($parts::VARCHAR[])")
    return _ranked(session, query, limit, parts=parts, words=database.scans.words)


def _in_text(
    database: Database, parts: list[str], limit: int | None, where: str | None
) -> pa.Table:
    chosen = _text_counts(session := database.session(), database.documents, where)
    query = statement("frequent_matches", matches=chosen.matches(parts))
    return _ranked(session, query, limit, words=chosen.words)


def collocations(
    database: Database,
    word: str | None,
    measure: str,
    min_count: int,
    limit: int | None,
    window: int,
    no_punctuation: bool,
    where: str | None,
) -> pa.Table:
    state, session, score = database.state, database.session(), _choose(ASSOCIATION, measure)
    if not 1 <= window <= WIDEST_WINDOW:
        raise OptionError(f"`--window` must be from 1 to {WIDEST_WINDOW}, not {window}.")
    if window == 1:
        state.check_length(2)
    elif window >= state.order:
        state.require_text(f"At order {state.order}, a `--window` of {window}")
    if word is not None and len(tokens := state.rules.split(word)) != 1:
        raise OptionError(f"{word!r} is {len(tokens)} tokens. Give one word.")
    _require_word_counts(database.scans)
    values: dict[str, Any] = {"min_count": min_count, "window": window}
    unigrams, bigrams = "raw.counts_1", sum(s.words + s.sentences for s in database.scans.segments)
    if where is None and window < state.order:
        name = "pairs" if word is None else "pairs_with_word"
        parts = [statement(name, n=n) for n in range(2, window + 2)]
        values |= {} if word is None else {"word": tokens[0]}
    else:
        chosen = _text_counts(session, database.documents, where)
        part = "*" if word is None else escaped(tokens[0])
        parts = [f"FROM {chosen.pairs(part, '*', window)}"]
        if word is not None:
            parts.append(f"FROM {chosen.pairs('*', part, window)} WHERE w1 != w2")
        if where is not None:
            unigrams, bigrams = chosen.ngrams(1), chosen.words + chosen.sentences
    pairs = "\nUNION ALL\n".join(parts)
    if window > 1:
        pairs = statement("summed_counts", words=word_columns(2), rows=f"({pairs})")
    letters = "readable(word)" if state.rules.definition else "word"
    is_wanted = rf"regexp_matches({letters}, '[\pL\pN]')" if no_punctuation else "true"
    query = statement(
        "collocations", pairs=pairs, unigrams=unigrams, is_wanted=is_wanted, score=score
    )
    return _ranked(session, query, limit, bigrams=bigrams, **values)


def keywords(
    readers: Readers,
    sources: tuple[str | None, str | None],
    where: Sequence[str],
    order: int,
    measure: str,
    min_count: int,
    limit: int | None,
) -> pa.Table:
    sides, score = _sides(sources, where), _choose(KEYNESS, measure)
    database = readers.database(None if None in sources else list(map(str, sources)))
    session, words = database.session(), word_columns(database.state.check_order(order))
    if where:
        a, b = (_text_counts(session, readers.documents(s), condition) for s, condition in sides)
        if not (a.words and b.words):
            raise OptionError(
                f"The {'second' if a.words else 'first'} side has no words. Check `--where`."
            )
        counts = statement("counts_of_sides", words=words, a=a.ngrams(order), b=b.ngrams(order))
        sizes = a.words, b.words
    else:
        scans = [database.scans.of_source(str(source)) for source in sources]
        _require_word_counts(*scans)
        # The database has just these two sources, so the larger has what the other leaves.
        smaller = min(scans, key=lambda s: s.words).sources[0]
        sizes = (scans[0].words, scans[1].words)
        database.add_up([smaller], Table(order))
        counts = statement(
            "counts_of_sources",
            n=order,
            words=words,
            smaller=database.scans.of_source(smaller).counts(order),
            count_a="own" if smaller == sources[0] else "count - own",
        )
    query = statement(
        "keywords",
        counts=counts,
        words=words,
        deviance_a=_deviance("count_a", "rate * $words_a"),
        deviance_b=_deviance("count_b", "rate * $words_b"),
        score=score,
        spelled=spelled("measured", order),
    )
    return _ranked(session, query, limit, words_a=sizes[0], words_b=sizes[1], min_count=min_count)


def _sides(
    sources: tuple[str | None, str | None], where: Sequence[str]
) -> list[tuple[str | None, str | None]]:
    """One condition holds for two sources, or else sets its documents against the others."""
    first, second = sources
    if len(where) > 2 or not (where or None not in sources) or (first is None and second):
        raise OptionError("Name two sources, or give `--where` once or twice.")
    if len(where) == 1 and second is None:
        return [(first, where[0]), (first, f"(\n{where[0]}\n) IS NOT TRUE")]
    conditions = [*where, *where, None, None]
    sides = [(first, conditions[0]), (second or first, conditions[1])]
    if sides[0] == sides[1]:
        kind, same = ("sources", first) if len(where) < 2 else ("conditions", where[0])
        raise OptionError(f"Both {kind} are {same!r}. Name two different ones.")
    return sides


def _text_counts(session: Session, documents: Documents, where: str | None) -> TextCounts:
    from ngramdb.sql.text_counts import TextCounts

    return TextCounts(session, documents, where)


def _require_word_counts(*compared: Scans) -> None:
    for scans in compared:
        if scans.segments and not scans.words:
            raise OptionError(
                f"Source {scans.sources[0]!r} has no counts of single words, which this measure "
                "needs. Import its 1-grams too."
            )


def _choose(measures: Mapping[str, str], name: str) -> str:
    for known, formula in measures.items():
        if known.replace("-", "") == re.sub("[-_ ]", "", name.lower()):
            return formula
    raise OptionError(f"Unknown measure {name!r}. Give `--measure` one of: {', '.join(measures)}.")


def _ranked(session: Session, query: str, limit: int | None, **values: Any) -> pa.Table:
    if limit is not None and limit < 1:
        raise OptionError(f"`--limit` must be at least 1, not {limit}.")
    relation = session.sql(query, values | {"limit": limit})
    assert relation is not None
    return guard.read_table(relation)
