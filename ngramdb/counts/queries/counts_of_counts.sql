-- How many n-grams have each small count, from which discounts are estimated.
-- Input: the table of one order, and the count to tally. An n-gram that begins with <s> has no
-- word before it, so its adjusted count is its raw one.
-- A row: one count up to {most}, which stands for all higher ones too. Unordered.
SELECT least(CASE WHEN {counted} > 0 THEN {counted} ELSE count END, {most}) AS count,
       count(*) AS ngrams
FROM {ngrams}
GROUP BY ALL
