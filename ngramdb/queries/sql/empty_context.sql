-- The context of a unigram. Input: the unigram counts. One row; <s> follows nothing.
CREATE VIEW raw.contexts_1 AS
SELECT sum(count)::BIGINT AS total, count(*) AS followers
FROM raw.counts_1
WHERE w1 != 1
