-- Log-likelihood (Rayson and Garside) and log ratio (Hardie, with half a count for none).
-- Input: the counts of one order in two sources together and in the smaller, and their words.
-- A row: one n-gram of ordinary words. The most typical of the first source comes first.
WITH counts AS (
    SELECT {words}, {count_a} AS count_a, count - count_a AS count_b
    FROM (
        SELECT {words}, both_sources.count, coalesce(smaller.count, 0) AS own
        FROM raw.counts_{n} AS both_sources
        LEFT JOIN {smaller} AS smaller USING ({words})
        WHERE least({words}) > 2 AND both_sources.count >= $min_count
    )
), measured AS (
    SELECT *, (count_a + count_b) / ($words_a::DOUBLE + $words_b) AS rate,
           2 * sign(count_a / $words_a - count_b / $words_b) * (
               {deviance_a} + {deviance_b}
           ) AS log_likelihood,
           log2(greatest(count_a, 0.5) / $words_a / (greatest(count_b, 0.5) / $words_b)) AS log_ratio
    FROM counts
)
SELECT concat_ws(' ', {words}) AS ngram, count_a, count_b, log_likelihood, log_ratio,
       {score} AS score
FROM {spelled}
ORDER BY score DESC, ngram
LIMIT $limit
