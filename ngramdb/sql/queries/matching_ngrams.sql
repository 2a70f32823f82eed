-- Input: `parts`, a pattern of {n} words. A row: one n-gram that fits it. Unordered.
CREATE OR REPLACE MACRO raw.search_{n}(parts) AS TABLE
SELECT concat_ws(' ', {words}) AS ngram, count
FROM {ngrams}
WHERE len(parts) = {n} AND {conditions}
