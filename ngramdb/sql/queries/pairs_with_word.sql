-- Input: a word. A row: one bigram that has it on either side. Unordered.
SELECT w1, w2, count FROM raw.counts_2 JOIN raw.words ON id = w1 WHERE word = $word
UNION ALL
SELECT w1, w2, count FROM raw.counts_2 JOIN raw.words ON id = w2 WHERE word = $word AND w1 != w2
