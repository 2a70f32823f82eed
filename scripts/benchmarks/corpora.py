"""Plain text that every tool reads alike, and the inputs derived from it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ngramdb.evaluation.filter.rows import as_json_lines
from ngramdb.files.corpus import Corpus
from ngramdb.files.options import ReadOptions
from ngramdb.files.readers import Reader
from ngramdb.text import buffers
from ngramdb.text.special import EOS, SPECIAL_WORDS
from ngramdb.text.tokenizers import Tokenizer
from ngramdb.text.vocabulary import Vocabulary

FIXED_RANKS = 100
IDS_AT_ONCE = 2**20
# KenLM counts an empty line as a sentence, and refuses these words in training text.
_FOR_KENLM = {b"<s>": b"\n", b"</s>": b"\n", b"<unk>": b"[unk]", b"\t": b" ", b"\0": b" "}


def write_plain(paths: Iterable[str | Path], target: Path) -> Path:
    tokenizer = Tokenizer()
    corpus = Corpus(paths, tokenizer, ReadOptions())
    sizes = [0] * len(corpus.readers)
    with target.open("wb") as file:
        for number, block in corpus.blocks("Preparing"):
            block, _ = tokenizer.normalize_block(block)
            for old, new in _FOR_KENLM.items():
                block = block.replace(old, new)
            lines = pc.ascii_trim(buffers.split_lines(block), " ")
            lines = lines.filter(pc.not_equal(lines, ""))
            sizes[number] += file.write(buffers.join_lines(lines, "\n"))
    corpus.require_text(sizes)
    return target


def write_parts(text: Path, folder: Path) -> Path:
    """Its first nine tenths, and the rest."""
    lines = read_lines(text)
    folder.mkdir()
    write_lines(lines[: (cut := len(lines) * 9 // 10)], folder / "1.txt")
    write_lines(lines[cut:], folder / "2.txt")
    return folder


def write_lines(lines: Iterable[str], target: Path) -> Path:
    with target.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return target


def read_lines(path: Path, words: float = float("inf")) -> list[str]:
    """The first lines, until they hold this many words."""
    lines = []
    with path.open(encoding="utf-8") as file:
        for line in file:
            lines.append(line[:-1])
            if (words := words - line.count(" ") - 1) <= 0:
                break
    return lines


def write_rows(text: Path, target: Path) -> Path:
    """JSON Lines or Parquet, with an `id` and a `text` for each line."""
    if target.suffix == ".parquet":
        pq.write_table(pa.concat_tables(_rows(text)), target)
    else:
        with target.open("wb") as file:
            file.writelines(map(as_json_lines, _rows(text)))
    return target


def _rows(text: Path) -> Iterator[pa.Table]:
    first = 0
    for texts, _ in Reader(text).records(keep_fields=False):
        yield pa.table({"id": np.arange(first, first + len(texts)), "text": texts})
        first += len(texts)


def encode(text: Path) -> tuple[np.ndarray, Vocabulary]:
    """Word ids, with EOS after each sentence."""
    vocabulary = Vocabulary()
    return np.concatenate([vocabulary.encode(block) for block in Reader(text).blocks()]), vocabulary


def write_copies(text: Path, copies: int, folder: Path) -> list[Path]:
    """Copies of a text that share few n-grams.

    The most frequent words stay. In each copy after the first, the others change places with words
    of about their frequency, and those seen once become new words.
    """
    ids, vocabulary = encode(text)
    counts = np.bincount(ids, minlength=len(vocabulary))
    special = len(SPECIAL_WORDS)
    by_rank = special + np.argsort(-counts[special:], kind="stable")
    bands = [FIXED_RANKS * 2**power for power in range(32)]
    words = np.array([f"{word} " for word in vocabulary.words.to_pylist()], object)
    words[EOS] = "\n"
    generator, paths = np.random.default_rng(1), []
    for copy in range(copies):
        spelling = words.copy()
        if copy:
            rare = by_rank[counts[by_rank] == 1]
            spelling[rare] = f"{copy}_" + words[rare]
            for band in np.split(by_rank, bands)[1:]:
                spelling[band] = spelling[generator.permutation(band)]
        spelled = pa.array(spelling, pa.large_string())
        paths.append(folder / f"copy-{copy}.txt")
        with paths[-1].open("wb") as file:
            for start in range(0, len(ids), IDS_AT_ONCE):
                file.write(buffers.content(spelled.take(ids[start : start + IDS_AT_ONCE])))
    return paths
