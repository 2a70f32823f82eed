"""Hugging Face tokenizers, kept as their JSON definition."""

import json
import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from ngramdb.errors import MissingExtraError, OptionError
from ngramdb.runtime.paths import user_path
from ngramdb.text.rules import UNKNOWN, VISIBLE_SPACE

_VISIBLE = str.maketrans({" ": VISIBLE_SPACE, "\t": "␉", "\0": "␀", "\n": "␊", "\r": "␍"})
# The library needs some hundred bytes a character, so a huge sentence is cut, before a space.
_PIECE = re.compile(".{1,50000}[^ ]{0,50000}")


def _library() -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise MissingExtraError("An hf: tokenizer", "hf") from None
    return Tokenizer


def load_definition(name: str) -> str:
    """The JSON of a tokenizer file, of the one in a model's folder, or of one on the Hub."""
    library = _library()
    path = user_path(name)
    if path.is_dir():
        path /= "tokenizer.json"
    is_local = path.exists() or path.suffix == ".json" or name.startswith((".", "/", "~"))
    try:
        tokenizer = library.from_file(str(path)) if is_local else library.from_pretrained(name)
    except Exception as error:  # the library raises nothing more specific
        raise OptionError(
            f"Cannot load the tokenizer 'hf:{name}' ({error}). After hf: give a tokenizer.json "
            "file, a folder that has one, or the name of a model on the Hugging Face Hub."
        ) from None
    # Settings for feeding a network would cut sentences short, pad them, or split at random.
    definition = json.loads(tokenizer.to_str()) | {"truncation": None, "padding": None}
    definition["model"].pop("dropout", None)
    return json.dumps(definition, ensure_ascii=False)


class Subwords:
    """Encodes and decodes sentences. Separators inside a token are shown as visible characters."""

    def __init__(self, definition: str) -> None:
        tokenizer = _library().from_str(definition)
        # Version 1 of the library encodes with a compiled copy; `transformers` still holds to 0.x.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        vocabulary = self._tokenizer.get_vocab()
        self._tokens = {id_: token.translate(_VISIBLE) for token, id_ in vocabulary.items()}
        self._ids = {token: id_ for id_, token in self._tokens.items()}

    def encode(self, sentence: str) -> str:
        parts = (part.rstrip(" ") for part in sentence.split(UNKNOWN))
        return f" {UNKNOWN} ".join(" ".join(map(self._encode, _PIECE.findall(p))) for p in parts)

    def _encode(self, text: str) -> str:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return " ".join([self._tokens[id_] for id_ in ids])

    def decode(self, tokens: Iterable[str]) -> str:
        """Readable text. Tokens that the tokenizer lacks, such as markers, stay as they are."""
        return " ".join(
            self._tokenizer.decode([self._ids[token] for token in run], skip_special_tokens=False)
            if known
            else " ".join(run)
            for known, run in groupby(tokens, self._ids.__contains__)
        )
