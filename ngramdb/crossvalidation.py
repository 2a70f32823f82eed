"""N-fold cross-validation, in a temporary store that has a source for each fold."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from ngramdb.building.recipe import Recipe
from ngramdb.building.trainer import copy_inputs
from ngramdb.errors import OptionError
from ngramdb.evaluation.comparison import measures, require_perplexity
from ngramdb.evaluation.splits import write_folds
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.options import CrossvalOptions, Estimation, TextRules
from ngramdb.runtime.arguments import checked
from ngramdb.runtime.keywords import by_group
from ngramdb.runtime.paths import Paths, temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.records import DEFAULT_ORDER
from ngramdb.store import create

MOST_FOLDS = 100


@checked
def crossval(
    paths: Paths,
    folds: int = 10,
    *,
    seed: int = 0,
    order: int = DEFAULT_ORDER,
    smoothing: str = "modified-kneser-ney",
    prune: Sequence[int] | None = None,
    **options: Unpack[CrossvalOptions],
) -> pa.Table:
    """A row for each fold: its perplexity under a model of the others.

    Every row also has the `mean` and the sample standard deviation, `stdev`, of the perplexities.
    """
    if not 2 <= folds <= MOST_FOLDS:
        raise OptionError(f"`--folds` must be from 2 to {MOST_FOLDS}, not {folds}.")
    rules, method, how_to_read, resources = by_group(
        options, TextRules, Estimation, ReadKeywords, ResourceOptions
    )
    reading = ReadOptions(**how_to_read)
    with (
        temporary_folder(Resources().updated(**resources).temp_dir) as scratch,
        create(scratch / "store", order, **rules, **resources) as store,
    ):
        recipe = Recipe(order, smoothing, prune=prune, **method)
        require_perplexity(smoothing)
        # Every fold reads the dev text and the word list again, which a pipe would not allow.
        copied, _ = copy_inputs(recipe, store.tokenizer, reading, scratch)
        method |= {"smoothing": smoothing, "prune": prune, "dev": copied.dev, "vocab": copied.vocab}
        files = {str(fold): Path(scratch, f"{fold}.txt") for fold in range(1, folds + 1)}
        corpus = Corpus(paths, store.tokenizer, reading)
        write_folds(corpus, list(files.values()), seed, store.tokenizer)
        rows: list[dict[str, Any]] = []
        with progress("Cross-validating", folds) as report:
            for fold, file in files.items():
                store.ingest(file, source=fold)
            for fold, file in files.items():
                others = [other for other in files if other != fold]
                evaluation = store.train("fold", source=others, **method).evaluate(file)
                rows.append({"fold": int(fold), **measures(evaluation)})
                report(len(rows))
    perplexities = [row["perplexity"] for row in rows]
    mean = statistics.fmean(perplexities)
    stdev = (sum((value - mean) ** 2 for value in perplexities) / (folds - 1)) ** 0.5
    return pa.Table.from_pylist([row | {"mean": mean, "stdev": stdev} for row in rows])
