"""The views and macros over a store's counts, as SQL that needs nothing but DuckDB.

The schema `raw` holds the tables with word ids. The public views join the words to the files, and
DuckDB turns a filter on a word into a filter on its id, which skips most row groups.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ngramdb.documents.collection import Documents
from ngramdb.runtime.duck import literal
from ngramdb.sql.scans import Scans, statement, word_columns, words_equal
from ngramdb.storage.maintenance import describe
from ngramdb.text import rules
from ngramdb.text.tokenizers import Tokenizer

SOURCE_COLUMNS = {"name": "VARCHAR"} | dict.fromkeys(
    ["sentences", "words", "segments", "cutoff", "bytes"], "BIGINT"
)
MODEL_COLUMNS = {
    "name": "VARCHAR",
    "order": "INTEGER",
    "smoothing": "VARCHAR",
    "ngrams": "BIGINT[]",
    "parameters": "JSON",
    "bytes": "BIGINT",
}
_UNION = "\n    UNION ALL\n    "


def definitions(scans: Scans, with_text: bool = False) -> str:
    """A script that expects `tokens` and `pattern_tokens`, and `with_text` `ngramdb_found` too."""
    info = describe(scans.sums.state)
    sources = [source for source in info["sources"] if source["name"] in scans.sources]
    distinct = "DISTINCT" if len(scans.tables) > 1 else ""
    fixed = [
        "CREATE SCHEMA raw",
        statement("words", unigrams=scans.rows(1), distinct=distinct),
        _listing("sources", SOURCE_COLUMNS, sources),
        _listing("models", MODEL_COLUMNS, info["models"]),
    ]
    return _script(fixed) + count_definitions(scans, with_text)


def count_definitions(scans: Scans, with_text: bool) -> str:
    """The part that names the count files. It replaces what was defined before."""
    return _script([*_views(scans), *_macros(replace(scans, spell=True), with_text)])


def plain_script(scans: Scans, documents: Documents) -> str:
    """All that a DuckDB without this package can have."""
    state = documents.state
    view = documents.view() if state.keep_text else ""
    return f"{_plain_tokenizer(state.rules)}\n{definitions(scans)}{view}"


def _plain_tokenizer(tokenizer: Tokenizer) -> str:
    """`tokens` and `pattern_tokens` for a DuckDB that cannot call the store's tokenizer."""
    text = "replace(replace(text, 'İ', 'i'), 'I', 'ı')" if tokenizer.lowers_dotless else "text"
    text = f"lower({text})" if tokenizer.lowercase else text
    spaces = " \t\0\r\n"
    if tokenizer.name != "verbatim":
        text, spaces = f"nfc_normalize({text})", rules.WHITE_SPACE
    escapes = "".join(f"\\x{{{ord(space):x}}}" for space in spaces)
    return statement("plain_tokens", text=text, spaces=escapes)


def _script(statements: list[str]) -> str:
    return "".join(f"{text.strip()};\n\n" for text in statements)


def _views(scans: Scans) -> Iterator[str]:
    worded = replace(scans, spell=True)
    for n in range(1, scans.order + 1):
        yield f"CREATE OR REPLACE VIEW raw.counts_{n} AS FROM {scans.counts(n)}"
        for schema, tables in (("raw.", scans), ("", worded)):
            yield f"CREATE OR REPLACE VIEW {schema}ngrams_{n} AS FROM {tables.ngrams(n)}"
            if n > 1:
                yield f"CREATE OR REPLACE VIEW {schema}contexts_{n} AS FROM {tables.contexts(n)}"
        by_source = _UNION.join(
            f"SELECT {literal(name)} AS source, * FROM {worded.of_source(name).counts(n)}"
            for name in scans.sources or [""]
        )
        yield f"CREATE OR REPLACE VIEW source_ngrams_{n} AS\n{by_source}"
    yield statement("vocabulary")


def _listing(name: str, columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]]) -> str:
    shape = literal(json.dumps([columns]))
    listed = f"from_json({literal(json.dumps(rows, ensure_ascii=False))}, {shape})"
    return f"CREATE VIEW {name} AS SELECT unnest({listed}, max_depth := 2)"


def _macros(scans: Scans, with_text: bool) -> Iterator[str]:
    order = scans.order
    orders = range(1, order + 1)
    yield statement("matches")
    for n in orders:
        ngrams = scans.counts(n)
        fits = " AND ".join(f"raw.matches(w{i}, parts[{i}])" for i in range(1, n + 1))
        yield statement(
            "matching_ngrams", n=n, words=word_columns(n), ngrams=ngrams, conditions=fits
        )
        follows = words_equal(f"context[{i}]" for i in range(1, n)) if n > 1 else "w1 != '<s>'"
        yield statement(
            "following_words", n=n, context_length=n - 1, ngrams=ngrams, conditions=follows
        )
    searches = _UNION.join(f"FROM raw.search_{n}(pattern_tokens(pattern))" for n in orders)
    others = statement("long_matches" if with_text else "pattern_too_long", order=order)
    yield statement("search", orders=searches, others=others)
    followers = _UNION.join(f"FROM raw.next_words_{n}(tokens(context))" for n in orders)
    others = statement("long_followers" if with_text else "context_too_long", order=order)
    yield statement("next_words", orders=followers, others=others)
    yield statement("backoff", steps="UNION ALL\n".join(_backoff_step(n, order) for n in orders))


def _backoff_step(n: int, order: int) -> str:
    suffix = [f"words[{i}]" for i in range(-n, 0)]
    return statement(
        "backoff_step",
        n=n,
        suffix=", ".join(suffix),
        is_ngram=words_equal(suffix),
        followers=f"raw.next_words_{n}([{', '.join(suffix[:-1])}])",
        unseen_continuations="NULL" if n == order else 0,
    )
