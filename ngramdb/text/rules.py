"""The rules that tokenizers are made of, each a function of plain strings."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from ngramdb.errors import MissingExtraError, OptionError

#: With NUL, the characters that have Unicode's White_Space property.
RARE_SPACES = "\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
SPACES = " \t\0" + RARE_SPACES
WHITE_SPACE = SPACES + "\r\n"
VISIBLE_SPACE = "▁"
UNSPACED_LETTERS = (
    "\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u31f0-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff"
)
"""The scripts that put no space between words: Thai to Burmese, Khmer, Chinese and Japanese."""
STABLE_LETTERS = (
    "\xa1-\u02ff\u0388-\u0482\u1e00-\u1eff\u2010-\u2027\u2030-\u205e\u20a0-\u20bf\u2122\u3001-\u3029"
    "\u3041-\u3096\u30a1-\u30ff\u4e00-\u9fff\uac00-\ud7a3\uff01-\uff5e\ufffd"
)
"""The commonest characters beyond ASCII, in any text of which `tidy` has nothing to do."""

BOUNDARIES = ("<s>", "</s>")
UNKNOWN = "<unk>"
CAPITAL_UNKNOWN = "<UNK>"
MARKERS = (*BOUNDARIES, UNKNOWN)

#: Makes each word into one or more tokens with spaces between. A marker or an LF stays as it is.
WordRule = Callable[[list[str]], list[str]]
#: How the other separators are rewritten so that a split on spaces gives words and line ends.
SEPARATORS = (("\t", " "), ("\0", " "), ("\r", "\n"), ("\n", " \n "))

_RARE_SPACE = re.compile(f"[{RARE_SPACES}]")
_LEADING_BOM = re.compile("(?<![^\r\n])\ufeff+")
_BLANK_LINES = re.compile(f"\n(?:[{SPACES}]*+\n)++")
_BOUNDARY = re.compile("(</?s>|[\r\n])")
_LINE_END = re.compile("([\r\n])")
_MARKER = re.compile(" *(</?s>|<unk>|[\r\n]) *")
_GAP = re.compile("[ \t\0]{2,}|[\t\0]")
_CAPITAL_UNKNOWN = re.compile("<UNK>(?<![^ \t\0\r\n]<UNK>)(?![^ \t\0\r\n])")
_INNER_APOSTROPHE = re.compile(r"’(?:(?<=\S’)|(?=\S))")
_SENTENCE_WINDOW = 1 << 14


def tokens(text: str) -> list[str]:
    """The tokens of text in verbatim form."""
    return re.findall("[^ \t\0\r\n]+", text)


def is_tidy(text: str) -> bool:
    """A quick test, which most text passes: no rare space or byte-order mark is printable."""
    return text.isprintable() and unicodedata.is_normalized("NFC", text)


def tidy(text: str) -> tuple[str, bool]:
    """Text in NFC with plain spaces, and whether NFC changed it."""
    if "\ufeff" in text:
        text = _LEADING_BOM.sub("", text)
    text = _RARE_SPACE.sub(" ", text)
    composed = unicodedata.normalize("NFC", text)
    return composed, composed != text


def set_boundaries_apart(text: str) -> str:
    return text.replace("<s>", " <s> ").replace("</s>", " </s> ") if "<" in text else text


def lower_unknown(text: str, within_words: bool) -> str:
    """Kaldi's and SRILM's texts write the unknown word in capitals, and KenLM reads it so."""
    if within_words:
        return text.replace(CAPITAL_UNKNOWN, UNKNOWN)
    return _CAPITAL_UNKNOWN.sub(UNKNOWN, text)


def lower_dotless(text: str) -> str:
    """Lower case for the alphabets in which I and İ are two letters."""
    return text.replace("I\u0307", "i").replace("İ", "i").replace("I", "ı").lower()


def plain_apostrophes(tokens: str) -> str:
    """One that is a token of its own may be a quotation mark, and stays."""
    return _INNER_APOSTROPHE.sub("'", tokens)


def language_code(name: str) -> str:
    """The language of a code such as de, deu or pt-BR."""
    from icu4py.locale import Locale

    if not re.fullmatch("[a-z]{2,3}([-_][a-z0-9]+)*", name.lower()):
        raise OptionError(f"'{name}' is not a language code. Give one, as in `--language de`.")
    return str(Locale(re.split("[-_]", name)[0]).language)


def paragraphs(text: str) -> list[str]:
    """The runs of lines between blank lines."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return [part for part in _BLANK_LINES.split(f"\n\n{text}\n\n") if part]


def split_sentences(text: str, language: str | None = None) -> str:
    """Hard-wrapped paragraphs as a line for each sentence."""
    return "".join(
        f"{sentence}\n"
        for paragraph in paragraphs(text)
        for sentence in _sentences(_GAP.sub(" ", paragraph.replace("\n", " ")), language or "en")
    )


def _sentences(paragraph: str, language: str) -> Iterator[str]:
    from sentencex import segment

    # The library's time and memory grow with the paragraph, so it is shown a window at a time.
    start = position = 0
    while position < len(paragraph):
        window = paragraph[position : position + _SENTENCE_WINDOW]
        # Only the places of the cuts are taken from it, so no text can be lost.
        cut = 0
        for sentence in segment(language, window)[:-1]:
            if (found := window.find(sentence, cut)) >= 0:
                cut = found + len(sentence)
                yield paragraph[start : position + cut]
                start = position + cut
        is_last = position + len(window) == len(paragraph)
        position += len(window) if is_last or not cut else cut
    yield paragraph[start:]


def rewrite_words(text: str, rule: WordRule) -> str:
    for separator, replacement in SEPARATORS:
        text = text.replace(separator, replacement)
    return " ".join(rule(text.split(" ")))


def unicode_words(words: list[str], language: str | None, apostrophes: bool) -> list[str]:
    """Each word cut at Unicode's word boundaries (UAX #29), by ICU."""
    from icu4py.breakers import WordBreaker

    # One call for all the words. There is always a boundary at CR, which no word contains.
    text = " ".join(WordBreaker("\r".join(words), language or "en"))
    text = plain_apostrophes(text) if apostrophes else text
    for marker in MARKERS:
        text = text.replace(" ".join(re.findall(r"\w+|.", marker)), f"{marker} ")
    return [word.strip(" ") for word in text.split("\r")]


def stems(words: list[str], language: str) -> list[str]:
    """The Snowball stem of each token of each word."""
    try:
        from Stemmer import Stemmer, algorithms
    except ImportError:
        raise MissingExtraError("`--stem`", "stem") from None
    try:
        stem = Stemmer(language, 0).stemWord  # a new one, as threads cannot share a stemmer
    except (KeyError, UnicodeError):
        raise OptionError(
            f"'{language}' has no stemmer. Give `--stem` one of: {', '.join(algorithms())}."
        ) from None
    return [
        " ".join([token if token in MARKERS else stem(token) or token for token in word.split(" ")])
        for word in words
    ]


def rewrite_sentences(text: str, rule: Callable[[str], str], keep_ends: bool) -> str:
    """Apply `rule` to what lies between boundaries, given with single spaces between its words.

    A space at either end of a sentence means nothing, but one at the end of a context does:
    `keep_ends` keeps those at the ends of the text.
    """
    parts = _BOUNDARY.split(text)
    for index in range(0, len(parts), 2):
        sentence = _GAP.sub(" ", parts[index])
        if not keep_ends or index > 0:
            sentence = sentence.lstrip(" ")
        if not keep_ends or index < len(parts) - 1:
            sentence = sentence.rstrip(" ")
        parts[index] = rule(sentence) if sentence else ""
    return " ".join(parts)


def rewrite_lines(text: str, rule: Callable[[str], str], keep_markers: bool) -> str:
    """Apply `rule` to each line as it stands, or to the parts of it between markers."""
    parts = (_MARKER if keep_markers else _LINE_END).split(text)
    parts[::2] = map(rule, parts[::2])
    return " ".join(parts)


def characters(sentence: str) -> str:
    spaced = sentence.replace(" ", VISIBLE_SPACE).replace("", " ")
    return spaced.replace(" ".join(UNKNOWN), UNKNOWN)
