"""Trains one model into a folder."""

from dataclasses import asdict, replace
from pathlib import Path

from ngramdb.errors import OptionError
from ngramdb.models.index import INDEX_FILE
from ngramdb.smoothing.base import Smoother
from ngramdb.storage.files import write_file
from ngramdb.storage.records import Files, ModelRecord, State
from ngramdb.text.corpus import Corpus
from ngramdb.text.options import ReadOptions
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.training.estimation import estimate_model
from ngramdb.training.recipe import Recipe
from ngramdb.training.selection import TrainingCounts, read_word_list

VOCAB_FILE, DEV_FILE = "vocab.txt", "dev.txt"


def choose_smoother(counts: TrainingCounts, recipe: Recipe, state: State) -> Smoother:
    """The recipe's method, with its parameters given, estimated or tuned."""
    method = recipe.method

    def counts_of_counts(order: int) -> list[int]:
        return counts.counts_of_counts(order, method.adjusts_counts and order < recipe.order)

    smoother = method.create(recipe.settings, counts_of_counts)
    if recipe.dev is not None:
        raise OptionError("Tuning is not available.")
    return smoother


def train_model(
    counts: TrainingCounts, recipe: Recipe, state: State, name: str, root: Path, folder: str
) -> ModelRecord:
    """Write the model into `root / folder`, which exists."""
    smoother = choose_smoother(counts, recipe, state)
    path = root / folder / INDEX_FILE
    fingerprint, ngrams = estimate_model(counts, smoother, recipe.thresholds, path)
    return ModelRecord(
        name=name,
        folder=folder,
        smoothing=recipe.smoothing,
        ngrams=ngrams,
        tokenizer=state.tokenizer,
        parameters=dict(vars(smoother)),
        recipe=asdict(recipe),
        counts_version=state.counts_version,
        files={INDEX_FILE: fingerprint},
    )


def keep_inputs(recipe: Recipe, tokenizer: Tokenizer, folder: Path) -> tuple[Recipe, Files]:
    """Copy the files that a recipe names into the model's folder, so that it can be built again."""
    files = {}
    if recipe.vocab is not None:
        content = read_word_list(Path(recipe.vocab), tokenizer)
        files[VOCAB_FILE] = write_file(folder / VOCAB_FILE, "\n".join(content).encode())
        recipe = replace(recipe, vocab=str(folder / VOCAB_FILE))
    if recipe.dev is not None:
        corpus = Corpus(recipe.dev, tokenizer, ReadOptions())
        text = b"".join(block for _, block in corpus.blocks("Reading"))
        files[DEV_FILE] = write_file(folder / DEV_FILE, text)
        recipe = replace(recipe, dev=[str(folder / DEV_FILE)])
    return recipe, files


def stored_recipe(root: Path, record: ModelRecord) -> Recipe:
    """The recipe of a model whose inputs were kept, wherever the store now lies."""
    recipe = Recipe(**record.recipe or {})
    folder = root / record.folder
    vocab = None if recipe.vocab is None else str(folder / VOCAB_FILE)
    return replace(
        recipe, vocab=vocab, dev=None if recipe.dev is None else [str(folder / DEV_FILE)]
    )
