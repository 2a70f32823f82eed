-- Counts add across segments. Input: their files of one order. A row: one n-gram. Unordered.
SELECT {words}, sum(count)::BIGINT AS count
FROM {rows}
GROUP BY {words}
