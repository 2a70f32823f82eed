-- The next lower order's counts and Kneser-Ney continuation counts in one partition.
-- Input: `rows`, one for each distinct n-gram, with its count and the number of its suffix.
-- A row: one suffix, with how often it occurs and how many words precede it. Unordered.
SELECT ngram, sum(count)::BIGINT AS count, count(*) AS continuation_count
FROM rows
GROUP BY ngram
