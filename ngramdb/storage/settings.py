"""What a store's first write fixes: its order, its tokenizer, and whether it keeps its text."""

from collections.abc import Mapping
from dataclasses import asdict
from operator import index
from pathlib import Path
from typing import Any

from ngramdb.errors import OptionError
from ngramdb.storage.maintenance import describe
from ngramdb.storage.records import MAX_ORDER, State
from ngramdb.text.rules import language_code
from ngramdb.text.tokenizers import Tokenizer


def first_state(order: int, rules: Mapping[str, Any], keep_text: bool | None = None) -> State:
    if not 1 <= order <= MAX_ORDER:
        raise OptionError(f"The order must be from 1 to {MAX_ORDER}, not {order}.")
    return State(index(order), asdict(Tokenizer.from_options(**rules)), keep_text=bool(keep_text))


def check_agreement(
    root: Path,
    state: State,
    order: int | None,
    rules: Mapping[str, Any],
    keep_text: bool | None = None,
) -> None:
    """None agrees with any setting."""
    if keep_text not in (None, state.keep_text):
        raise OptionError(
            f"The store was made {'with' if state.keep_text else 'without'} `--keep-text`, which "
            "its first write fixes. Leave the option out, or ingest all the text into a new store."
        )
    stored = describe(state)
    for name, given in {"order": order, **rules}.items():
        usual = {"stem": str.lower, "language": language_code}.get(name)
        if given is not None and (usual(given) if usual else given) != stored[name]:
            raise OptionError(
                f"`--{name.replace('_', '-')}` contradicts {root}, which has order "
                f"{state.order} and tokenizer '{state.rules.describe()}'. "
                "Leave the option out, or use a new store."
            )
