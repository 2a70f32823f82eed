-- The names that need a model. Input: the functions of `model_functions.py`.
CREATE MACRO log10_prob(text, model := 'default') AS ngramdb_log10_prob(text, model);
CREATE MACRO perplexity(text, model := 'default') AS ngramdb_perplexity(text, model);

-- A row: one n-gram of a model. Unordered. DuckDB calls a function once for a vector of 2,048
-- rows, so giving each block a vector to itself keeps one block in memory at a time.
CREATE MACRO model_ngrams(model, n) AS TABLE
SELECT unnest(
    CASE WHEN i % 2048 = 0 THEN ngramdb_model_block(model, n, i // 2048) END, recursive := true
)
FROM range(2048 * ngramdb_model_blocks(model, n)) AS vectors (i)
