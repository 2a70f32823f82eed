-- Input: `words`, a list. One row, for its last {n}, seen or not; none if the list is shorter.
SELECT {n} AS n, concat_ws(' ', {suffix}) AS ngram, seen.*, context.*
FROM (
    SELECT coalesce(max(count), 0) AS count,
           coalesce(max(continuation_count), {unseen_continuations}) AS continuation_count
    FROM ngrams_{n}
    WHERE {is_ngram}
) AS seen, (
    SELECT coalesce(max(total), 0) AS context_total,
           coalesce(max(followers), 0) AS context_followers
    FROM {contexts}
    WHERE {is_context}
) AS context
WHERE len(words) >= {n}
