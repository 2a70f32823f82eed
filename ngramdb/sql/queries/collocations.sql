-- Input: the bigram and unigram counts. Every token but </s> begins one bigram and every token
-- but <s> ends one, so the unigram counts are the margins of a pair's contingency table.
-- A row: one pair of ordinary words. Highest score first.
WITH pairs AS (
    SELECT first.word || ' ' || second.word AS ngram, pair.count,
           first.count::DOUBLE AS firsts, second.count::DOUBLE AS seconds,
           $bigrams::DOUBLE AS total, firsts * seconds / total AS expected
    FROM ({pairs}) AS pair
    JOIN vocabulary AS first ON first.id = w1
    JOIN vocabulary AS second ON second.id = w2
    WHERE pair.count >= $min_count AND w1 > 2 AND w2 > 2
)
SELECT ngram, count, {score} AS score
FROM pairs
ORDER BY score DESC, ngram
LIMIT $limit
