-- Input: `context`, {context_length} words. A row: one word that follows them. Unordered.
CREATE OR REPLACE MACRO raw.next_words_{n}(context) AS TABLE
SELECT w{n} AS word, count
FROM {ngrams}
WHERE len(context) = {context_length} AND {conditions}
