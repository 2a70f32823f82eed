-- Input: a pattern of {n} words, and the words of text. A row: one n-gram. Most frequent first.
SELECT ngram, count, 1e6 * count / nullif($words, 0) AS per_million
FROM raw.search_{n}($parts::VARCHAR[])
ORDER BY count DESC, ngram
LIMIT $limit
