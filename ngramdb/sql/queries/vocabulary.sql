-- vocabulary. Input: the words and their counts. A row: one word. Unordered.
CREATE OR REPLACE VIEW vocabulary AS
SELECT id, word, coalesce(count, 0) AS count
FROM raw.words LEFT JOIN raw.counts_1 ON w1 = id
