-- Input: the files of one order, and an n-gram's ids. One row: its count.
SELECT coalesce(sum(count), 0) FROM {rows} WHERE {is_ngram}
