-- Whether a word fits one part of a pattern. For a constant part the CASE folds to one branch.
-- In the glob, only * is left special; \* stays an asterisk.
CREATE OR REPLACE MACRO raw.matches(word, part) AS CASE
    WHEN part = '*' THEN true
    WHEN NOT contains(part, '*') THEN word = part
    ELSE word GLOB replace(regexp_replace(part, '[?[\\]', '\\\0', 'g'), '\\*', '\*')
END
