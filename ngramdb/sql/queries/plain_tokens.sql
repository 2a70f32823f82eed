-- The words of a text or a pattern, as a list. Plain DuckDB splits on white space only, so write
-- the tokens of any other tokenizer with spaces between them.
CREATE MACRO tokens(text) AS regexp_extract_all({text}, '[^{spaces}]+');
CREATE MACRO pattern_tokens(text) AS tokens(text);
