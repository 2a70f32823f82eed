-- Input: `words`, a list. One row, for its last {n}, seen or not; none if the list is shorter.
SELECT {n} AS n, concat_ws(' ', {suffix}) AS ngram, seen.*, context.*
FROM (
    SELECT coalesce(max(count), 0) AS count,
           coalesce(max(continuation_count), {unseen_continuations}) AS continuation_count
    FROM ngrams_{n}
    WHERE {is_ngram}
) AS seen, (
    SELECT coalesce(sum(count), 0)::BIGINT AS context_total, count(*) AS context_followers
    FROM {followers}
) AS context
WHERE len(words) >= {n}
