"""Looking up counts: by SQL at first, and from memory once the calls repeat."""

from collections.abc import Sequence
from functools import cached_property

from ngramdb.queries import guard
from ngramdb.queries.database import connect
from ngramdb.queries.scans import Scans, statement, words_equal
from ngramdb.storage import duck
from ngramdb.storage.resources import Resources


def count_in_sql(connection: duck.Connection, scans: Scans, tokens: Sequence[str]) -> int:
    """It reads the files directly, which is quicker than making the views first."""
    with guard.query_errors(), connection.cursor() as cursor:
        words = ", ".join(map(duck.literal, tokens))
        ids = dict(
            cursor.sql(statement("word_ids", unigrams=scans.rows(1), words=words)).fetchall()
        )
        if not ids.keys() >= set(tokens):
            return 0
        is_ngram = words_equal(ids[token] for token in tokens)
        query = statement("one_count", rows=scans.rows(len(tokens)), is_ngram=is_ngram)
        return int(cursor.sql(query).fetchall()[0][0])
