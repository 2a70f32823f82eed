"""Hugging Face tokenizers, kept as their JSON definition."""

from pathlib import Path
from typing import Any

from ngramdb.errors import MissingExtraError, OptionError
from ngramdb.text.rules import UNKNOWN, VISIBLE_SPACE

_VISIBLE = str.maketrans({" ": VISIBLE_SPACE, "\t": "␉", "\0": "␀", "\n": "␊", "\r": "␍"})


def _library() -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise MissingExtraError("An hf: tokenizer", "hf") from None
    return Tokenizer


def load_definition(name: str) -> str:
    """The JSON of a tokenizer file, of the one in a model's folder, or of one on the Hub."""
    library = _library()
    path = Path(name).expanduser()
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
    tokenizer.truncation = tokenizer.padding = None
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return str(tokenizer.to_str())


class Subwords:
    """Encodes and decodes sentences. Separators inside a token are shown as visible characters."""

    def __init__(self, definition: str) -> None:
        self._tokenizer = _library().from_str(definition)

    def encode(self, sentence: str) -> str:
        return f" {UNKNOWN} ".join(
            self._encode(part.rstrip(" ")) for part in sentence.split(UNKNOWN)
        )

    def _encode(self, text: str) -> str:
        tokens = self._tokenizer.encode(text, add_special_tokens=False).tokens
        return " ".join(token.translate(_VISIBLE) for token in tokens)

    def decode(self, tokens: list[str]) -> str:
        decoder = self._tokenizer.decoder
        return str(decoder.decode(tokens)) if decoder else " ".join(tokens)
