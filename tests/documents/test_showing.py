import os
import re

import pytest

from ngramdb.text.tokenizers import Tokenizer

TEXTS = [
    ("Well, it's (almost) done: 50% of $3.50!", None),
    ('She said, "go home." He left "at once" for the boys\' well-known club.', None),
    ("“Yes,” he said; ‘no’ was wrong.", None),
    ("我们在2020年去了北京。你好，世界！", None),
    ("Er sagte: „Guten Tag“, und ging.", "de"),
    ("Il dit : « Bonjour ! »", "fr"),
]


@pytest.mark.parametrize(("text", "language"), TEXTS)
def test_words_read_as_they_were_written(keep, text, language):
    store = keep([{"text": text}], tokenizer="words", language=language, order=16)
    assert store.train(smoothing="mle").sample(seed=1) == [text]
    assert store.concordance("<s>", width=99)["right"].to_pylist() == [text]


def test_a_context_may_begin_within_a_quotation():
    tokenizer = Tokenizer.from_options("words")
    assert tokenizer.join(tokenizer.split('home." He said "no"')) == 'home." He said "no"'


def test_a_concordance_reads_as_text_under_every_tokenizer(keep, rules):
    store = keep([{"text": "he lit the lamp\nat dusk"}], **rules)
    (line,) = store.concordance("<s>", width=99, limit=1).to_pylist()
    assert line["right"] == "he lit the lamp at dusk"


def test_tables_show_pieces_as_text(cli, keep, byte_pairs, prose, tmp_path):
    store = keep([{"text": prose, "n": 1}, {"text": "the boat", "n": 2}], tokenizer=byte_pairs)
    (tmp_path / "a.txt").write_text("the old lamp\n")
    for command, *arguments in [
        ("top",),
        ("search", "* *"),
        ("collocations", "--min-count", 1),
        ("keywords", "--where", "n = 1"),
        ("predict", "the"),
        ("explain", " lamp", "--context", "lit the"),
        ("score", tmp_path / "a.txt", "--per-token"),
        ("sql", "FROM ngrams_2"),
        ("clusters", "--classes", 2),
    ]:
        outcome = cli(command, store.path, *arguments)
        assert re.search("lamp|the", outcome.out) and "Ġ" not in outcome.out, command
    assert cli("top", store.path, "--limit", 1, "--json").rows[0]["ngram"] == "Ġthe"


def test_a_context_ends_on_a_whole_letter(keep, byte_pairs):
    store = keep([{"text": "今天天气很好"}], tokenizer=byte_pairs)
    (line,) = store.concordance("天气", width=4).to_pylist()
    assert (line["left"], line["match"], line["right"]) == ("天", "天气", "很")


def test_lines_are_aligned_on_the_match_and_fit_a_terminal(cli, keep, prose, monkeypatch):
    texts = [prose, "中文 the \x1b[31m", "the"]
    store = keep([{"text": text, "year": 1900} for text in texts])
    command = ("concordance", store.path, "the", "--show", "year", "--width", 30)
    for is_terminal in (False, True):
        monkeypatch.setattr("sys.stdout.isatty", lambda is_terminal=is_terminal: is_terminal)
        monkeypatch.setattr("shutil.get_terminal_size", lambda **_: os.terminal_size((70, 20)))
        header, *lines = cli(*command).out.replace("中文", "wide").splitlines()
        assert {line[header.index("match") - 2 :][:5] for line in lines} == {"  the"}
        assert (max(map(len, lines)) <= 70) == is_terminal
        assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize("by", ["year", "day", "name", "year IS NULL"])
def test_a_trend_is_drawn(keep, tmp_path, by):
    pytest.importorskip("matplotlib")
    records = [
        {"text": "_a $b$ c " * n, "year": 1900 + n, "day": f"2020-01-0{n}", "name": f"${n}^{{$"}
        for n in (1, 2, 3)
    ]
    keep([*records, {"text": "c"}]).trend(["_a $b$", "absent"], by, plot=tmp_path / "trend.svg")
    drawn = (tmp_path / "trend.svg").read_text()
    assert "_a $b$" in drawn and "absent" in drawn and (by != "year" or ">1902<" in drawn)


@pytest.mark.parametrize("limit", [None, 128, 150])
def test_a_long_concordance_comes_in_batches(cli, keep, monkeypatch, limit):
    monkeypatch.setattr("ngramdb.documents.concordance.TOKENS_AT_ONCE", 1)
    monkeypatch.setattr("ngramdb.documents.collection.LISTED_IDS", 40)
    store = keep([{"text": f"a w{n}", "n": n} for n in range(400)])
    asked = {"limit": limit, "show": "n", "where": "n % 2 = 1"}
    wanted = [(n + 1, "", "a", f"w{n}", n) for n in range(1, 400, 2)][:limit]
    batches = list(store.concordance_batches("a", **asked))
    assert max(map(len, batches)) == 64
    assert [tuple(row.values()) for batch in batches for row in batch.to_pylist()] == wanted
    monkeypatch.delattr(type(store), "concordance")
    command = "concordance", store.path, "a", "--limit", limit or 999, "--where", asked["where"]
    for format in ([], ["--csv"]):
        assert cli(*command, *format).out.count(" w" if not format else ",w") == len(wanted)
