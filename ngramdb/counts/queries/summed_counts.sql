-- One order of cut-off counts in one partition.
-- Input: `rows` with packed keys. Those of this order have a count; those that are the suffix of
-- a longer n-gram have a continuation count of 1.
-- A row: one n-gram, whose count is 0 if it is only a suffix. Sorted in key order.
SELECT {keys}, sum(count)::BIGINT AS count, sum(continuation_count)::BIGINT AS continuation_count
FROM rows
GROUP BY {keys}
ORDER BY {keys}
