-- The rest of search() where no text is kept. Input: a pattern. No row, or an error.
SELECT NULL, NULL WHERE CASE WHEN len(pattern_tokens(pattern)) NOT BETWEEN 1 AND {order} THEN error(
    'A pattern needs from 1 to {order} words, as the store''s order is {order} and it keeps no text.'
) END
