"""Cuts a model down to the n-grams of some words. No probability or weight changes."""

import numpy as np

from ngramdb.building.builder import Builder
from ngramdb.building.model_copies import copy_model
from ngramdb.building.word_choice import listed_words
from ngramdb.errors import OptionError, log
from ngramdb.models.text_model import TextModel
from ngramdb.runtime.paths import AnyPath
from ngramdb.storage.records import ModelRecord
from ngramdb.text import buffers
from ngramdb.text.special import SPECIAL_WORDS
from ngramdb.text.vocabulary import Vocabulary


def with_only(model: TextModel, vocab: AnyPath, encoding: str, builder: Builder) -> ModelRecord:
    layout = model.as_backoff("pruned")
    builder = builder.holding(*buffers.extent(layout.words.spellings))
    listed = Vocabulary(listed_words(vocab, model.tokenizer, encoding))
    is_kept = listed.find(layout.words.spellings) >= 0
    wanted, found = (count - len(SPECIAL_WORDS) for count in (len(listed), np.sum(is_kept)))
    if not found:
        raise OptionError(
            f"Model {model.name!r} has none of the words of `--vocab`. Check the list's case."
        )
    if found < wanted:
        log.warning(
            "The model lacks %d of the %d listed words, which stay <unk>.", wanted - found, wanted
        )
    return copy_model(layout, builder, is_kept)
