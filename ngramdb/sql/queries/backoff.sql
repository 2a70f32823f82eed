-- backoff('at the end of'), and the same for a list of tokens.
-- Input: a backoff_step for each order. A row: one suffix, of at most the store's order. Longest first.
CREATE OR REPLACE MACRO raw.backoff(words) AS TABLE
FROM (
{steps}
)
ORDER BY n DESC;

CREATE OR REPLACE MACRO backoff(text) AS TABLE FROM raw.backoff(tokens(text))
