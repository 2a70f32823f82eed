-- The unigram table of a segment.
-- Input: its bigram table. Every token but <s> ends one bigram; <s> occurs as often as </s>.
-- A row: one word id, with how often it occurs and how many words precede it. Sorted by id.
WITH followers AS (
    SELECT w2 AS w1, sum(count)::BIGINT AS count, count(*) AS continuation_count
    FROM {bigrams}
    GROUP BY w2
)
FROM followers
UNION ALL
SELECT {bos}, count, 0 FROM followers WHERE w1 = {eos}
ORDER BY w1
