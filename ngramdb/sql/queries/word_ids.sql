-- Input: the unigram files, and some words. A row: one of them that is known. Unordered.
SELECT DISTINCT word, w1 FROM {unigrams} WHERE word IN ({words})
