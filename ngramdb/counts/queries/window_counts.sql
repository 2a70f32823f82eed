-- The counts of the highest order in one partition.
-- Input: `rows`, a window of text (or several alike, with their count) as packed keys.
-- A row: one distinct window. Sorted in key order.
SELECT {keys}, {tally}::BIGINT AS count
FROM rows
GROUP BY {keys}
ORDER BY {keys}
