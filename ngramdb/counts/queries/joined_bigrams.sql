-- The bigrams of a word that has several partitions.
-- Input: each partition's share. They differ in the preceding word, so continuation counts add.
-- A row: one bigram. Sorted in key order.
SELECT w1, w2, sum(count)::BIGINT AS count, sum(continuation_count)::BIGINT AS continuation_count
FROM {shares}
GROUP BY w1, w2
ORDER BY w1, w2
