-- The rest of search(), from kept text. Input: a pattern of over {order} words.
-- A row: one n-gram that fits it. Unordered.
SELECT ngramdb_ngram(hit.place, hit.stop), count(*)
FROM ngramdb_found(
    CASE WHEN len(pattern_tokens(pattern)) NOT BETWEEN 1 AND {order} THEN pattern_tokens(pattern) END
) AS hit
GROUP BY 1
