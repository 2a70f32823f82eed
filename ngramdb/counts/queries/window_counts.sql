-- The counts of the highest order in one partition.
-- Input: `rows`, a window of text each, as the number of its n-gram.
-- A row: one n-gram, with how often it occurs. Unordered.
SELECT ngram, count(*) AS count
FROM rows
GROUP BY ngram
