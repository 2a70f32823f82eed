-- What Kneser-Ney divides by below its highest order.
-- Input: the words of a context, as parameters.
-- One row: the continuation counts of the n-grams that extend it, added up.
SELECT coalesce(sum(continuation_count), 0)::BIGINT
FROM ngrams_{order}
WHERE {is_context}
