-- Continuation counts do not add across segments, so they come from the next order. A union,
-- unlike a join, lets a filter on the words reach both scans.
-- Input: the segments' files of two orders. A row: one n-gram. Unordered.
SELECT {words}, sum(count)::BIGINT AS count, count(DISTINCT preceding) AS continuation_count
FROM (
    SELECT {words}, count, NULL::INTEGER AS preceding FROM {rows}
    UNION ALL
    SELECT {suffix}, 0, w1 FROM {longer_rows}
)
GROUP BY {words}
HAVING sum(count) > 0
