-- raw.words: the spelling of each word id, held in memory because every view joins it.
-- Input: the unigram files. A row: one word, special ones included. Sorted by word, so that
-- a filter on a word reads little of it.
CREATE TABLE raw.words AS
SELECT {distinct} *
FROM (
    VALUES (0, '<unk>'), (1, '<s>'), (2, '</s>')
    UNION ALL
    SELECT w1, word FROM {unigrams} WHERE w1 > 2
) AS words (id, word)
ORDER BY word
