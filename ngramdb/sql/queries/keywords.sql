-- Log-likelihood (Rayson and Garside) and log ratio (Hardie, with half a count for none).
-- Input: two sources' files of one order, and their sizes in words.
-- A row: one n-gram of ordinary words. The most typical of the first source comes first.
WITH counts AS (
    SELECT {words}, sum(a)::BIGINT AS count_a, sum(b)::BIGINT AS count_b
    FROM (
        SELECT {words}, count AS a, 0 AS b FROM {rows_a}
        UNION ALL
        SELECT {words}, 0, count FROM {rows_b}
    )
    WHERE least({words}) > 2
    GROUP BY {words}
    HAVING count_a + count_b >= $min_count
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
