-- How many n-grams have each small count, from which discounts are estimated.
-- Input: the table of one order, and the count to tally. An n-gram that begins with <s> has no
-- word before it, so its adjusted count is its raw one.
-- A row: one count up to {most}, which stands for all higher ones too. Unordered.
-- Most counts are 1, so those are found by subtraction.
WITH others AS (
    SELECT least(CASE WHEN {counted} > 0 THEN {counted} ELSE count END, {most}) AS tallied,
           count(*) AS ngrams
    FROM {ngrams}
    WHERE {counted} != 1
    GROUP BY ALL
    HAVING tallied != 1
)
FROM others
UNION ALL
SELECT 1, ((SELECT count(*) FROM {ngrams}) - coalesce(sum(ngrams), 0))::BIGINT FROM others
