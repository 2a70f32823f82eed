-- search('the * of'). Input: a pattern. A row: one n-gram that fits it. Most frequent first.
CREATE OR REPLACE MACRO search(pattern) AS TABLE
FROM (
    {orders}
    UNION ALL
    SELECT NULL, NULL WHERE CASE WHEN len(pattern_tokens(pattern)) NOT BETWEEN 1 AND {order} THEN error(
        'A pattern needs from 1 to {order} words, as the store''s order is {order}.'
    ) END
)
ORDER BY count DESC, ngram
