"""N-fold cross-validation, in a temporary store that has a source for each fold."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import read_word_list
from ngramdb.building.trainer import DEV_FILE, VOCAB_FILE, copy_text
from ngramdb.errors import OptionError
from ngramdb.evaluation.comparison import measures, require_perplexity
from ngramdb.evaluation.splits import write_folds
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.runtime.paths import AnyPath, temporary_folder
from ngramdb.runtime.progress import progress
from ngramdb.runtime.resources import ResourceOptions, Resources
from ngramdb.storage.records import DEFAULT_ORDER
from ngramdb.store import create

MOST_FOLDS = 100


def crossval(
    paths: AnyPath | Iterable[AnyPath],
    folds: int = 10,
    *,
    seed: int = 0,
    order: int = DEFAULT_ORDER,
    tokenizer: str = "spaces",
    lowercase: bool = False,
    stem: str | None = None,
    split_sentences: bool = False,
    smoothing: str = "modified-kneser-ney",
    k: float | None = None,
    discount: float | None = None,
    lambdas: Sequence[float] | None = None,
    dev: AnyPath | Iterable[AnyPath] | None = None,
    min_count: int | None = None,
    max_vocab: int | None = None,
    vocab: AnyPath | None = None,
    prune: Sequence[int] | None = None,
    field: str | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
    skip_bad_records: bool = False,
    **resources: Unpack[ResourceOptions],
) -> pa.Table:
    """A row for each fold: its perplexity under a model of the others.

    Every row also has the `mean` and the sample standard deviation, `stdev`, of the perplexities.
    """
    if not 2 <= folds <= MOST_FOLDS:
        raise OptionError(f"`--folds` must be from 2 to {MOST_FOLDS}, not {folds}.")
    reading = ReadOptions(field, encoding, skip_bad_records, format)
    with (
        temporary_folder(Resources().updated(**resources).temp_dir) as scratch,
        create(
            Path(scratch, "store"),
            order,
            tokenizer=tokenizer,
            lowercase=lowercase,
            stem=stem,
            split_sentences=split_sentences,
            **resources,
        ) as store,
    ):
        # Every fold reads these two again, which a pipe would not allow.
        dev_copy, vocab_copy = Path(scratch, DEV_FILE), Path(scratch, VOCAB_FILE)
        options: dict[str, Any] = {
            "smoothing": smoothing,
            "k": k,
            "discount": discount,
            "lambdas": lambdas,
            "dev": None if dev is None else [str(dev_copy)],
            "min_count": min_count,
            "max_vocab": max_vocab,
            "vocab": None if vocab is None else str(vocab_copy),
            "prune": prune,
        }
        require_perplexity(Recipe(order, **options).smoothing)
        if dev is not None:
            copy_text(Corpus(dev, store.tokenizer, reading), store.tokenizer, dev_copy)
        if vocab is not None:
            vocab_copy.write_text("\n".join(read_word_list(Path(vocab), store.tokenizer)), "utf-8")

        files = {str(fold): Path(scratch, f"{fold}.txt") for fold in range(1, folds + 1)}
        corpus = Corpus(paths, store.tokenizer, reading)
        write_folds(corpus, list(files.values()), seed, split_sentences)
        rows: list[dict[str, Any]] = []
        with progress("Cross-validating", folds) as report:
            for fold, file in files.items():
                store.ingest(file, source=fold)
            for fold, file in files.items():
                others = [other for other in files if other != fold]
                evaluation = store.train("fold", source=others, **options).evaluate(file)
                rows.append({"fold": int(fold), **measures(evaluation)})
                report(len(rows))
    perplexities = [row["perplexity"] for row in rows]
    mean = statistics.fmean(perplexities)
    stdev = (sum((value - mean) ** 2 for value in perplexities) / (folds - 1)) ** 0.5
    return pa.Table.from_pylist([row | {"mean": mean, "stdev": stdev} for row in rows])
