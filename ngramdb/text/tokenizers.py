"""Tokenizers, which rewrite text to verbatim form.

In verbatim form, runs of space, tab or NUL separate tokens, and LF or CR separates sentences.
Text goes through three stages, of which a tokenizer may need only the first:

1. prepare: NFC and plain spaces, sentence splitting, lower case, markers;
2. rewrite each word: Unicode word boundaries, stems;
3. encode each sentence: characters, a Hugging Face tokenizer or a SentencePiece model.

Libraries are loaded on first use, so that commands that only split a query start quickly.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ngramdb.errors import ArgumentError, OptionError
from ngramdb.runtime.arguments import described
from ngramdb.text import huggingface, rules, sentencepiece, token_lists

if TYPE_CHECKING:
    import pyarrow as pa

NAMES = ("spaces", "verbatim", "words", "chars")
REVISION = 2
"""Since revision 2, `<UNK>` is the unknown word, `words` writes ’ within a word as ', and an
unknown piece of a Hugging Face tokenizer keeps its spelling."""
_DOTLESS = ("tr", "az", "crh", "gag")
_LOADERS = {"hf": huggingface.load_definition, "sp": sentencepiece.load_definition}


@dataclass(frozen=True)
class Tokenizer:
    """A store's text rules. `definition` holds a Hugging Face or SentencePiece tokenizer."""

    name: str = "spaces"
    lowercase: bool = False
    stem: str | None = None
    split_sentences: bool = False
    definition: str | None = None
    language: str | None = None
    revision: int = 1
    """Stores and models keep the rules that they were made with. The first saved no number."""

    @classmethod
    def from_options(
        cls,
        tokenizer: str | None = None,
        lowercase: bool | None = None,
        stem: str | None = None,
        split_sentences: bool | None = None,
        language: str | None = None,
        default: str = "spaces",
    ) -> Tokenizer:
        """A tokenizer from a user's options, which are checked."""
        name, definition = tokenizer or default, None
        kind, _, place = name.partition(":")
        if kind in _LOADERS and place:
            definition = _LOADERS[kind](place)
        elif name not in NAMES:
            raise OptionError(
                f"Unknown tokenizer '{name}'. Use {', '.join(NAMES)}, hf:NAME_OR_PATH or sp:FILE."
            )
        if stem is not None:
            stem = stem.lower()
            rules.stems([], stem)  # fails if there is no such stemmer
        code = None if language is None else rules.language_code(language)
        return cls(name, bool(lowercase), stem, bool(split_sentences), definition, code, REVISION)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), astuple(self)  # without the cached properties

    @cached_property
    def splits_on_spaces(self) -> bool:
        """Whether a space only separates tokens, and is no part of one."""
        return self.name in ("spaces", "verbatim", "words")

    @cached_property
    def lowers_dotless(self) -> bool:
        return self.lowercase and self.language in _DOTLESS

    @property
    def spelling(self) -> tuple[Any, ...]:
        """Equal for tokenizers that give ordinary text the same words."""
        name = "spaces" if self.name == "verbatim" else self.name
        return self.definition or name, self.lowercase, self.stem, self.lowers_dotless

    def normalize(self, text: str | Sequence[str]) -> str:
        """Text, or the tokens of a sentence, in verbatim form."""
        if not isinstance(text, str):
            return self.for_tokens.normalize(self.token_line(text, "The text"))
        if self._keeps_ascii and not ("<" in text or "\v" in text or "\f" in text):
            if text.isascii():
                return text.lower() if self.lowercase else text
            if not self.lowercase and rules.is_tidy(text):
                return text
        return self._finish(self._prepare(token_lists.encodable(text, "The text"))[0])

    def normalize_block(self, block: bytes) -> tuple[bytes, bool]:
        """A block of UTF-8 lines in verbatim form, and whether NFC changed any word."""
        from ngramdb.text import buffers, bulk

        changed = False
        if self._prepares_every_row:
            text, changed = self._prepare(block.decode())
            block = text.encode()
        elif self._needs_preparing(block):
            block, changed = bulk.prepare_block(block, self._prepare, lowercase=self.lowercase)
        if self._rewrites_words:
            block = bulk.rewrite_block_words(block, self._word_rule)
        if not self.splits_on_spaces:
            block = bytes(
                buffers.content(self._encode_rows(buffers.strings(block, [0, len(block)])))
            )
        # The rules may leave a space after the last line end.
        return block.rstrip(b" "), changed

    def normalize_array(
        self, texts: Iterable[str] | pa.Array | pa.ChunkedArray
    ) -> pa.LargeStringArray:
        """Each row in verbatim form, with nulls as empty."""
        from ngramdb.text import buffers

        return self.normalize_rows(buffers.as_texts(texts))[0]

    def normalize_rows(self, texts: pa.LargeStringArray) -> tuple[pa.LargeStringArray, bool]:
        """The same, and whether NFC changed any word."""
        from ngramdb.text import buffers, bulk

        changed = False
        if len(texts) == 0:
            return texts, changed
        if self._prepares_every_row or self._needs_preparing(buffers.content(texts)):
            texts, changed = bulk.prepare(
                texts, self._prepare, lowercase=self.lowercase, every_row=self._prepares_every_row
            )
        if self._rewrites_words:
            texts = bulk.rewrite_words(texts, self._word_rule)
        return (texts if self.splits_on_spaces else self._encode_rows(texts)), changed

    def token_line(self, tokens: Any, name: str) -> str:
        """A list of tokens as a line for `for_tokens`. Messages call the list `name`."""
        line = token_lists.as_line(
            tokens, name, " " if self.splits_on_spaces else rules.VISIBLE_SPACE
        )
        return rules.plain_apostrophes(line) if self._folds_apostrophes else line

    @cached_property
    def for_tokens(self) -> Tokenizer:
        """The rules for text that is tokens already: they are respelt, but not cut up."""
        if self.definition:
            return Tokenizer("verbatim", revision=self.revision)
        name = "verbatim" if self.name == "verbatim" else "spaces"
        return replace(self, name=name, split_sentences=False)

    def split(self, text: str) -> list[str]:
        """The tokens of a query or a context, markers included. It is not split into sentences."""
        if not isinstance(text, str):
            raise ArgumentError(f"A word or a query must be a str, not {described(text)}.")
        text, _ = self._prepare(token_lists.encodable(text, "The query"), is_query=True)
        return rules.tokens(self._finish(text, is_query=True))

    def query_line(self, query: str) -> str:
        """`split`, in verbatim form."""
        if self._keeps_ascii:
            return self.normalize(query)
        token_lists.encodable(query, "The query")
        return self._finish(self._prepare(query, is_query=True)[0], is_query=True)

    def query_tokens(self, query: str | Sequence[str], name: str) -> list[str]:
        """`split` a text, or `fold` a list, whose tokens may be stems already."""
        if isinstance(query, str):
            return self.split(query)
        return list(map(self.fold, token_lists.checked(query, name)))

    def join(self, tokens: Iterable[str]) -> str:
        """Tokens as readable text."""
        if self.name == "chars":
            return "".join(tokens).replace(rules.VISIBLE_SPACE, " ")
        if self.name == "words":
            from ngramdb.text import spacing

            return spacing.joined(list(tokens), self.language)
        return self._subwords.decode(tokens) if self.definition else " ".join(tokens)

    def shown(self, ngram: str) -> str:
        """Stored tokens for a table: words stay apart, and pieces become their text."""
        if not self.definition:
            return ngram
        text = self.join(ngram.split(" "))
        return f" {text}" if ngram.startswith(rules.VISIBLE_SPACE) and text[:1] != " " else text

    def letters_of(self, piece: str) -> bytes:
        """What a character or a piece stands for, without any white space."""
        if re.fullmatch("<0x[0-9A-F]{2}>", piece):
            letters = bytes.fromhex(piece[3:5])
        elif self.definition and not self._is_sentencepiece:
            letters = self._subwords.letters_of(piece)
        else:
            letters = piece.encode()
        return b"".join(letters.replace(rules.VISIBLE_SPACE.encode(), b"").split())

    def fold(self, word: str) -> str:
        """Part of a word as it would be stored: in NFC and lower case, if those apply."""
        token_lists.encodable(word, "The word")
        if self.definition:  # `Ġ` is a space, and no capital
            return word
        word = rules.plain_apostrophes(word) if self._folds_apostrophes else word
        return self._fold(self._lower_unknown(word, within_words=False))

    def _lower_unknown(self, text: str, within_words: bool) -> str:
        is_known = self.revision < 2 or self._is_sentencepiece or rules.CAPITAL_UNKNOWN not in text
        return text if is_known else rules.lower_unknown(text, within_words)

    def _fold(self, word: str) -> str:
        if self.lowercase:
            word = rules.lower_dotless(word) if self.lowers_dotless else word.lower()
        return unicodedata.normalize("NFC", word) if self._tidies else word

    def describe(self) -> str:
        """The name and options, as in `words, lowercase, stem english`."""
        options = {
            "lowercase": self.lowercase,
            f"stem {self.stem}": self.stem,
            "split sentences": self.split_sentences,
            f"language {self.language}": self.language,
        }
        return ", ".join([self.name, *(option for option, on in options.items() if on)])

    @cached_property
    def _rewrites_words(self) -> bool:
        return self.name == "words" or self.stem is not None

    @cached_property
    def _keeps_ascii(self) -> bool:
        return self.splits_on_spaces and not (self._rewrites_words or self._prepares_every_row)

    @cached_property
    def _prepares_every_row(self) -> bool:
        return self.split_sentences or self.lowers_dotless

    @cached_property
    def _folds_apostrophes(self) -> bool:
        return self.name == "words" and self.revision >= 2

    @cached_property
    def _is_sentencepiece(self) -> bool:
        return self.name.startswith("sp:")

    @cached_property
    def _tidies(self) -> bool:
        """A SentencePiece model has its own rules for Unicode and for spaces."""
        return self.name != "verbatim" and not self._is_sentencepiece

    @cached_property
    def _subwords(self) -> Any:
        if self._is_sentencepiece:
            return sentencepiece.Pieces(self.definition or "")
        return huggingface.Subwords(self.definition or "", spells_unknown=self.revision >= 2)

    def _needs_preparing(self, data: bytes | memoryview) -> bool:
        from ngramdb.text import bulk

        return self._tidies or self.lowercase or bulk.has_capital_unknown(data)

    def _prepare(self, text: str, is_query: bool = False) -> tuple[str, bool]:
        text, changed = rules.tidy(text) if self._tidies else (text, False)
        if self.split_sentences and not is_query:  # before lower case, as capitals are a clue
            text = rules.split_sentences(text, self.language)
        if self.lowercase:
            text = self._fold(text)
        text = rules.set_boundaries_apart(text) if self._tidies else text
        return self._lower_unknown(text, self.name not in ("spaces", "verbatim")), changed

    def _finish(self, text: str, is_query: bool = False) -> str:
        if self._rewrites_words:
            text = rules.rewrite_words(text, self._word_rule)
        return text if self.splits_on_spaces else self._encode(text, is_query)

    def _word_rule(self, words: list[str]) -> list[str]:
        if self.name == "words":
            words = rules.unicode_words(words, self.language, self._folds_apostrophes)
        return rules.stems(words, self.stem) if self.stem else words

    def _encode(self, text: str, is_query: bool = False) -> str:
        if self._is_sentencepiece:
            return rules.rewrite_lines(text, self._subwords.encode, keep_markers=is_query)
        rule = rules.characters if self.name == "chars" else self._subwords.encode
        return rules.rewrite_sentences(text, rule, keep_ends=is_query)

    def _encode_rows(self, texts: pa.LargeStringArray) -> pa.LargeStringArray:
        from ngramdb.text import bulk

        if self._is_sentencepiece:
            return bulk.rewrite_lines(texts, self._subwords.encode_lines)
        return bulk.rewrite_rows(texts, self._encode)
