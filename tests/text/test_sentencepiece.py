import random

import pytest

import ngramdb
from ngramdb.errors import OptionError
from ngramdb.text import sentencepiece as pieces
from ngramdb.text.tokenizers import Tokenizer

sentencepiece = pytest.importorskip("sentencepiece")

TRAIN = ["the red fox runs", "the red hen sits", "the old fox sits"]
PARTS = [
    "the",
    "red",
    " ",
    " ",
    "  ",
    "\t",
    "\f",
    "\xa0",
    "\ufeff",
    "e\u0301",
    "日本",
    "<s>",
    "<UNK>",
]


@pytest.fixture(params=["identity", "nmt_nfkc"])
def trained(request, tmp_path):
    """A tokenizer's name, and the pieces that the library gives a line."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TRAIN),
        model_prefix=tmp_path / "sp",
        vocab_size=20,
        normalization_rule_name=request.param,
        minloglevel=2,
    )
    library = sentencepiece.SentencePieceProcessor(str(tmp_path / "sp.model"))
    return f"sp:{tmp_path / 'sp.model'}", lambda line: " ".join(library.encode_as_pieces(line))


def words(text):
    """As KenLM splits each line."""
    return [line.split() for line in text.encode().splitlines() if line.split()]


@pytest.mark.parametrize("parts", [PARTS, PARTS[:5] * 20 + PARTS])
def test_every_path_gives_the_pieces_of_the_library(trained, monkeypatch, parts):
    monkeypatch.setattr(pieces, "_BATCH_LINES", 16)
    name, encode = trained
    tokenizer, rng = Tokenizer.from_options(name), random.Random(0)
    texts = ["".join(rng.choices([*parts, "\n"], k=rng.randrange(12))) for _ in range(200)]
    expected = [words("\n".join(map(encode, text.split("\n")))) for text in texts]
    assert [words(tokenizer.normalize(text)) for text in texts] == expected
    assert list(map(words, tokenizer.normalize_array(texts).to_pylist())) == expected
    block, _ = tokenizer.normalize_block("\n".join([*texts, ""]).encode())
    assert words(block.decode()) == [line for lines in expected for line in lines]


def test_the_model_is_saved_with_the_counts(trained, make_store, tmp_path):
    name, encode = trained
    store = make_store([*TRAIN, "the 日本"], tokenizer=name)
    plain = make_store(list(map(encode, [*TRAIN, "the 日本"])), tokenizer="verbatim")
    store.export(tmp_path / "lm.ngram")
    (tmp_path / "sp.model").unlink()
    assert store.info()["words"] == plain.info()["words"]
    assert store.count(["日本"]) == 1
    model = ngramdb.load(tmp_path / "lm.ngram")
    for text in ("the <s> hen 日本", "red 語"):
        assert model.score(text) == pytest.approx(plain.model().score(encode(text)))
    tokens = model.tokenizer.split("<s> the 日本 <unk>")
    assert tokens == ["<s>", *encode("the 日本").split(), "<unk>"]
    assert model.tokenizer.join(tokens) == "<s> the 日本 <unk>"


@pytest.mark.parametrize("content", [None, b"", b"some text"])
def test_a_file_that_is_no_model(tmp_path, content):
    if content is not None:
        (tmp_path / "x").write_bytes(content)
    with pytest.raises(OptionError, match="Cannot load the tokenizer 'sp:"):
        Tokenizer.from_options(f"sp:{tmp_path / 'x'}")
