"""Trains one model into a folder."""

from dataclasses import asdict, replace
from pathlib import Path

from ngramdb.building.dev_lookup import dev_counts
from ngramdb.building.document_copies import copy_documents
from ngramdb.building.estimation import estimate_model
from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import TrainingCounts
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.files.word_lists import read_word_list
from ngramdb.smoothing.base import Smoother
from ngramdb.smoothing.dev_counts import Tunable
from ngramdb.smoothing.discounts import AbsoluteDiscounting
from ngramdb.smoothing.ensemble import ENSEMBLE
from ngramdb.storage.checksums import check_folder, fingerprint_of, sync, write_file
from ngramdb.storage.records import Files, Fingerprint, ModelRecord
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

VOCAB_FILE, DEV_FILE, DEV_FOLDER = "vocab.txt", "dev.txt", "dev"


def choose_smoother(counts: TrainingCounts, recipe: Recipe) -> Smoother:
    """The recipe's method, with its parameters given, estimated or tuned."""
    method = recipe.method

    def counts_of_counts(order: int) -> list[int]:
        return counts.counts_of_counts(order, method.adjusts_counts and order < recipe.order)

    if recipe.dev is None or not issubclass(method, Tunable):
        return method.create(recipe.settings, counts_of_counts)
    tokenizer = counts.tokenizer
    corpus = Corpus(recipe.dev, tokenizer, ReadOptions())
    with dev_counts(counts, corpus, tokenizer, recipe.order, method.adjusts_counts) as dev:
        return method.tuned(dev, counts_of_counts)


def train_model(
    counts: TrainingCounts, recipe: Recipe, root: Path, record: ModelRecord
) -> ModelRecord:
    """Write the record's file, and fill in its description."""
    record = replace(record, smoothing=recipe.smoothing, tokenizer=asdict(counts.tokenizer))
    if recipe.smoothing == ENSEMBLE:
        from ngramdb.building.ensemble.trainer import train_ensemble

        return train_ensemble(counts, recipe, root, record)
    tunes_later = recipe.has_budget and issubclass(recipe.method, AbsoluteDiscounting)
    smoother = choose_smoother(counts, replace(recipe, dev=None) if tunes_later else recipe)
    record = replace(record, parameters=dict(vars(smoother)))
    if recipe.has_budget:
        from ngramdb.building.budget.trainer import BudgetTrainer

        return BudgetTrainer(counts, recipe, smoother, root, record).write()
    return estimate_model(counts, smoother, recipe.thresholds, root, record)


def copy_inputs(
    recipe: Recipe, tokenizer: Tokenizer, reading: ReadOptions, folder: Path
) -> tuple[Recipe, Files]:
    """Copy the files that a recipe names, as plain text. With them a model can be built again."""
    files = {}
    if recipe.vocab is not None:
        content = read_word_list(recipe.vocab, tokenizer, reading)
        files[VOCAB_FILE] = write_file(folder / VOCAB_FILE, "\n".join(content).encode())
    if recipe.dev is not None:
        corpus = Corpus(recipe.dev, tokenizer, reading)
        if recipe.cache:
            files |= copy_documents(corpus, tokenizer, folder, DEV_FOLDER)
        else:
            files[DEV_FILE] = copy_text(corpus, tokenizer, folder / DEV_FILE)
    return _with_copies(recipe, folder), files


def copy_text(corpus: Corpus, tokenizer: Tokenizer, path: Path) -> Fingerprint:
    """Write a plain text file that gives the same tokens as the corpus."""
    tokens = [0] * len(corpus.readers)
    with path.open("wb") as copy:
        for file, block in corpus.blocks("Reading"):
            if not tokens[file]:
                tokens[file] = len(Vocabulary().encode(tokenizer.normalize_block(block)[0]))
            # The blank line ends a paragraph, and keeps text from looking like a byte-order mark.
            copy.writelines([b"\n\n", block])
    corpus.require_text(tokens)
    sync(path)
    return fingerprint_of(path)


def stored_recipe(root: Path, record: ModelRecord) -> Recipe:
    """The recipe of a model whose inputs were kept, wherever the store now lies."""
    folder = root / record.folder
    check_folder(folder, {name: file for name, file in record.files.items() if name != record.file})
    return _with_copies(Recipe(**record.recipe or {}), folder)


def _with_copies(recipe: Recipe, folder: Path) -> Recipe:
    vocab = None if recipe.vocab is None else folder / VOCAB_FILE
    dev = None if recipe.dev is None else folder / (DEV_FOLDER if recipe.cache else DEV_FILE)
    return replace(recipe, vocab=vocab, dev=dev)
