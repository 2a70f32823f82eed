-- Input: the files of one order. A row: one context, with how often a word follows it and how
-- many distinct words do. Unordered.
SELECT {context}, sum(count)::BIGINT AS total, count({followers}) AS followers
FROM {rows}
GROUP BY {context}
