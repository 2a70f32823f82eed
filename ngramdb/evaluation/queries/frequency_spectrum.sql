-- How many n-grams have each count.
-- Input: the table of one order.
-- A row: one count that some n-gram has. Highest first.
SELECT count, count(*) AS types
FROM {ngrams}
GROUP BY count
ORDER BY count DESC
