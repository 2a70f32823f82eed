-- next_words('of the'). Input: a context. A row: one word seen after it. Most frequent first.
CREATE OR REPLACE MACRO next_words(context) AS TABLE
FROM (
    {orders}
    UNION ALL
    SELECT NULL, NULL WHERE CASE WHEN len(tokens(context)) >= {order} THEN error(
        'A context needs fewer words than the store''s order, which is {order}.'
    ) END
)
ORDER BY count DESC, word
