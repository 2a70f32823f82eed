"""The public handle on a store, and the ways to get one."""

import os
from dataclasses import asdict
from operator import index
from typing import Unpack

from ngramdb.api.evaluating import Evaluating
from ngramdb.api.exchanging import Exchanging
from ngramdb.api.ingesting import Ingesting
from ngramdb.api.maintaining import Maintaining
from ngramdb.api.scoring import Scoring
from ngramdb.errors import OptionError, StoreError
from ngramdb.runtime.paths import is_store
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.folder import StoreFolder
from ngramdb.storage.records import DEFAULT_ORDER, MAX_ORDER, State
from ngramdb.text.tokenizers import Tokenizer


class Store(Ingesting, Maintaining, Evaluating, Exchanging, Scoring):
    """A folder of n-gram counts and the models made from them.

    It shows the store as it was when opened, until `refresh` or a write of its own.
    """


def open(path: str | os.PathLike[str], **resources: Unpack[ResourceOptions]) -> Store:
    """Open an existing store."""
    return Store(StoreFolder(path), **resources)


def create(
    path: str | os.PathLike[str],
    order: int = DEFAULT_ORDER,
    *,
    tokenizer: str = "spaces",
    lowercase: bool = False,
    stem: str | None = None,
    split_sentences: bool = False,
    **resources: Unpack[ResourceOptions],
) -> Store:
    """Make an empty store in a new or empty folder."""
    rules = Tokenizer.create(tokenizer, bool(lowercase), stem, bool(split_sentences))
    folder = StoreFolder(path, _first_state(order, rules))
    store = Store(folder, **resources)
    with folder.write() as transaction:
        if transaction.state.generation:
            raise StoreError(f"{folder.root} is already a store. Use ngramdb.open to open it.")
        transaction.commit()
    return store


def open_or_create(
    path: str | os.PathLike[str],
    order: int | None = None,
    *,
    tokenizer: str | None = None,
    lowercase: bool | None = None,
    stem: str | None = None,
    split_sentences: bool | None = None,
    **resources: Unpack[ResourceOptions],
) -> Store:
    """Open a store, whose settings must agree with those given; or prepare a new one.

    A new store appears on disk with its first successful write.
    """
    if not is_store(path):
        rules = Tokenizer.create(
            tokenizer or "spaces", bool(lowercase), stem, bool(split_sentences)
        )
        first_state = _first_state(DEFAULT_ORDER if order is None else order, rules)
        return Store(StoreFolder(path, first_state), **resources)
    store = open(path, **resources)
    for option, given, stored in (
        ("`--order`", order, store.order),
        ("`--tokenizer`", tokenizer, store.tokenizer.name),
        ("`--lowercase`", lowercase, store.tokenizer.lowercase),
        ("`--stem`", stem and stem.lower(), store.tokenizer.stem),
        ("`--split-sentences`", split_sentences, store.tokenizer.split_sentences),
    ):
        if given is not None and given != stored:
            raise OptionError(
                f"{option} contradicts {store.path}, which has order {store.order} and tokenizer "
                f"'{store.tokenizer.describe()}'. Leave the option out, or use a new store."
            )
    return store


def _first_state(order: int, tokenizer: Tokenizer) -> State:
    if not 1 <= order <= MAX_ORDER:
        raise OptionError(f"The order must be from 1 to {MAX_ORDER}, not {order}.")
    return State(index(order), asdict(tokenizer))
