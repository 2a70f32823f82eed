-- Counts that exist already, added up in one partition.
-- Input: `rows`, with the number of an n-gram, a count and perhaps a continuation count.
-- A row: one n-gram, with the sum of each. Unordered.
SELECT ngram, sum(COLUMNS(* EXCLUDE ngram))::BIGINT
FROM rows
GROUP BY ngram
