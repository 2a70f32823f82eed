-- The rest of next_words(), from kept text. Input: a context of {order} words or more.
-- A row: one word that follows it. Unordered.
SELECT ngramdb_ngram(hit.stop - 1, hit.stop), count(*)
FROM ngramdb_found(CASE WHEN len(tokens(context)) >= {order} THEN list_append(
    list_transform(tokens(context), lambda token: replace(token, '*', '\*')), '*'
) END) AS hit
GROUP BY 1
