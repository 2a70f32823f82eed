-- Input: the counts of one order. A row: one context, with how often a word follows it and how
-- many distinct words do. Unordered.
SELECT {context}, sum(count)::BIGINT AS total, count(*) AS followers
FROM raw.counts_{n}
GROUP BY {context}
