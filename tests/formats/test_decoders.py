"""Other programs load what `export` writes."""

import math

import pytest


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
