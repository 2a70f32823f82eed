-- Input: the counts of order {n}. A row: the two ends of one n-gram. Unordered.
SELECT w1, w{n} AS w2, count FROM raw.counts_{n}
