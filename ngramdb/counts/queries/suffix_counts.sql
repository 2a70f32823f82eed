-- The next lower order's counts and Kneser-Ney continuation counts in one partition.
-- Input: `rows`, one for each distinct n-gram, whose packed keys leave out its first word.
-- A row: one suffix, with how often it occurs and how many words precede it. Sorted in key order.
SELECT {keys}, sum(count)::BIGINT AS count, count(*) AS continuation_count
FROM rows
GROUP BY {keys}
ORDER BY {keys}
