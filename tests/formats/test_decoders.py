"""Other programs load what `export` writes."""

import math
import re
import shutil
import subprocess

import pytest

import ngramdb
from tests.arpa import read_arpa
from tests.reference import random_lines
from tests.stores import write_lines


@pytest.fixture(scope="module", params=["default", "mixed", "pruned"])
def shipped(request, speech_store, tmp_path_factory):
    path = tmp_path_factory.mktemp("shipped") / "model.arpa"
    speech_store.export(path, request.param)
    return speech_store.model(request.param), str(path)


def test_kenlm_gives_our_scores(shipped, data):
    model, path = shipped
    peer = pytest.importorskip("kenlm").Model(path)
    lines = (data / "small" / "test.txt").read_text().splitlines()
    assert model.score_many(lines) == pytest.approx(list(map(peer.score, lines)), rel=1e-5)


def test_pocketsphinx(shipped):
    model, path = shipped
    peer = pytest.importorskip("pocketsphinx").NGramModel.readfile(path)
    assert peer.size() == model.order
    log10 = peer.prob(["the", "of"]) * math.log10(1.0001)
    assert log10 == pytest.approx(model.log10_prob("the", "of"), abs=0.01)


def test_kaldilm(shipped, capfd):
    model, path = shipped
    text = pytest.importorskip("kaldilm").arpa2fst(path)
    arcs = [line.split("\t") for line in text.splitlines() if line.count("\t") >= 3]
    assert len(arcs) >= sum(model.ngrams) - 1
    assert "skipped" not in capfd.readouterr().err


@pytest.mark.parametrize(("compact", "tolerance"), [(False, 1e-5), (True, 0.01)])
def test_flashlight_text(shipped, tmp_path, compact, tolerance):
    decoder = pytest.importorskip("flashlight.lib.text.decoder.kenlm")
    from flashlight.lib.text.dictionary import Dictionary

    model, words = shipped[0], ["it", "was", "the", "end", "of", "the", "xyzzy"]
    model.export(tmp_path / "lm.bin", compact=compact)
    dictionary = Dictionary(sorted(set(words)))
    peer, total = decoder.KenLM(str(tmp_path / "lm.bin"), dictionary), 0
    state = peer.start(False)
    for word in words:
        state, score = peer.score(state, dictionary.get_index(word))
        total += score
    assert total + peer.finish(state)[1] == pytest.approx(
        model.score(" ".join(words)), rel=tolerance
    )


def test_a_missing_suffix_is_added_for_kenlm(tmp_path):
    (tmp_path / "in.arpa").write_text(
        "\\data\\\nngram 1=5\nngram 2=2\nngram 3=2\n"
        "\\1-grams:\n-1.2 <unk>\n-99 <s> -0.3\n-0.6 </s>\n-0.5 lamp -0.2\n-0.4 glows\n"
        "\\2-grams:\n-0.2 <s> lamp -0.1\n-0.3 lamp glows -0.15\n"
        "\\3-grams:\n-0.1 <s> lamp glows\n-0.25 lamp glows </s>\n\\end\\\n"
    )
    ngramdb.load(tmp_path / "in.arpa").export(tmp_path / "out.arpa")
    assert read_arpa(tmp_path / "out.arpa")["glows", "</s>"][0] == pytest.approx(-0.6)
    peer = pytest.importorskip("kenlm").Model(str(tmp_path / "out.arpa"))
    assert peer.perplexity("lamp glows") == pytest.approx(1.5252, abs=1e-4)


def test_irstlm_needs_sorted_lines(make_store, tmp_path):
    lines, arpa = random_lines(1, 300, 40), tmp_path / "lm.arpa"
    model = make_store(lines, 3).model()
    model.export(arpa, sorted=True)
    written = list(read_arpa(arpa))
    ranks = {word: rank for rank, (word, *rest) in enumerate(written) if not rest}
    assert written == sorted(written, key=lambda ngram: (len(ngram), [*map(ranks.get, ngram)]))
    if not shutil.which("irstlm"):
        pytest.skip("IRSTLM is not installed")
    marked = write_lines(tmp_path / "test.txt", [f"<s> {line} </s>" for line in lines])
    command = ["irstlm", "compile-lm", arpa, f"--eval={marked}"]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    perplexity = float(re.search(r"PP=([\d.]+)", report)[1])
    assert perplexity == pytest.approx(model.perplexity("\n".join(lines)), abs=0.006)
