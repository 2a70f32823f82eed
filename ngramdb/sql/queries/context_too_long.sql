-- The rest of next_words() where no text is kept. Input: a context. No row, or an error.
SELECT NULL, NULL WHERE CASE WHEN len(tokens(context)) >= {order} THEN error(
    'A context needs fewer words than the store''s order, which is {order}, or a store with kept text.'
) END
