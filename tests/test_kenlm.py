import copy
import pickle
import random

import numpy as np
import pytest

from ngramdb import kenlm as adapter
from ngramdb.files.inputs import read_chunks
from tests.reference import METHODS, SAM, Reference, options_for, random_lines

ODD = [
    *["", " ", "\n", "the man\n", "the\nman\vsaid\x0c.", "the\xa0man", "The MAN", "<unk> said"],
    *["<s> it was </s>", "it </s> was <s> he", "it<s>was", b"it was \xff", "it was " * 900],
]


@pytest.fixture(
    scope="module",
    params=[("kenlm-o5", {}), ("kenlm-o4-prune", {"order": 4, "prune": [0, 0, 1]})],
    ids=["full", "pruned"],
)
def models(request, small_store, data, tmp_path_factory):
    """Ours, and the kenlm package on what lmplz made of the same text."""
    kenlm = pytest.importorskip("kenlm")
    name, options = request.param
    arpa = tmp_path_factory.mktemp("kenlm") / "model.arpa"
    arpa.write_bytes(b"".join(read_chunks(next(data.glob(f"small/{name}*.arpa.zst")))))
    small_store.train(name, **options)
    return adapter.Model(small_store.path, name), kenlm.Model(str(arpa))


@pytest.fixture(scope="module")
def lines(data):
    return (data / "small" / "test.txt").read_text().splitlines()


def test_sentences(models, lines):
    ours, theirs = models
    assert ours.order == theirs.order
    for text in lines[:60] + ODD:
        assert ours.perplexity(text) == pytest.approx(theirs.perplexity(text), rel=2e-3)
        for markers in [(True, True), (True, False), (False, True), (False, False)]:
            expected = list(theirs.full_scores(text, *markers))
            assert list(ours.full_scores(text, *markers)) == [
                (pytest.approx(log_prob, abs=1e-3), *rest) for log_prob, *rest in expected
            ]
            total = pytest.approx(theirs.score(text, *markers), rel=1e-3)
            assert ours.score(text, *markers) == total


def test_membership(models):
    ours, theirs = models
    for word in ["the", b"the", "The", "", "the man", "<s>", "</s>", "<unk>"]:
        assert (word in ours) == (word in theirs)


def test_states_are_equal_where_kenlms_are(models, lines):
    def walk(module, model):
        states, scores = [module.State()], []
        model.NullContextWrite(states[0])
        for line in lines[:100]:
            states.append(module.State())
            model.BeginSentenceWrite(states[-1])
            for word in [*line.split(), "</s>"]:
                states.append(module.State())
                score = model.BaseFullScore(states[-2], word, states[-1])
                assert model.BaseScore(states[-2], word, module.State()) == score.log_prob
                scores += [score.log_prob, score.ngram_length, int(score.oov)]
        first_seen = {}
        return [first_seen.setdefault(state, len(first_seen)) for state in states], scores

    classes, scores = walk(adapter, models[0])
    expected_classes, expected_scores = walk(pytest.importorskip("kenlm"), models[1])
    assert classes == expected_classes
    assert scores == pytest.approx(expected_scores, abs=1e-3)


@pytest.mark.parametrize("name", ["kenlm-test.arpa", "kenlm-test-nounk.arpa"])
def test_imported_models_with_missing_contexts(make_store, data, name):
    store, arpa = make_store(["a"]), data / "arpa" / name
    words = store.import_arpa(arpa, "m").vocabulary[2:]
    ours, theirs = adapter.Model(store.path, "m"), pytest.importorskip("kenlm").Model(str(arpa))
    generator = random.Random(1)
    texts = ["looking on a little more loin", "also would consider higher looking"]
    texts += [" ".join(generator.choices([*words, "x"], k=6)) for _ in range(200)]
    for text in texts:
        expected = [log_prob for log_prob, _, _ in theirs.full_scores(text)]
        assert [score[0] for score in ours.full_scores(text)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("order", [1, 4])
def test_short_states_lose_nothing(make_store, tiny_partitions, method, order):
    training, options = random_lines(3), options_for(method, order)
    store = make_store(training, order)
    store.train("m", smoothing=method, **options)
    model, reference = adapter.Model(store.path, "m"), Reference(training, order, method, **options)
    for line in training[:10] + random_lines(4, lines=20, vocabulary=50):
        total = sum(log_prob for log_prob, _, _ in model.full_scores(line))
        assert total == pytest.approx(reference.score(line), abs=1e-4)


def test_copies(make_store):
    model = pickle.loads(pickle.dumps(adapter.Model(make_store(["a b"]).path)))
    state = adapter.State()
    model.BeginSentenceWrite(state)
    before = copy.copy(state)
    assert before == state == copy.deepcopy(state)
    model.BaseScore(state, "a", state)
    assert before != state and before < state


def test_beam_search(models, lines, monkeypatch):
    pyctcdecode = pytest.importorskip("pyctcdecode")
    labels = ["", " ", *"abcdefghijklmnopqrstuvwxyz"]
    generator = random.Random(1)
    spoken = [" ".join(filter(str.isalpha, line.split()[:8])) for line in lines[:8]]
    unigrams = sorted({word for line in lines for word in line.split()})

    def heard(text):
        frames = [index for letter in text for index in (labels.index(letter), 0)]
        noise = [[generator.gauss(0, 1.3) for _ in labels] for _ in frames]
        return np.array(noise) + 5.5 * np.eye(len(labels))[frames]

    def decode(model):
        scorer = model and pyctcdecode.LanguageModel(model, unigrams)
        decoder = pyctcdecode.BeamSearchDecoderCTC(pyctcdecode.Alphabet(labels, False), scorer)
        return [decoder.decode(logits, beam_width=10) for logits in recordings]

    recordings = list(map(heard, filter(None, spoken)))
    expected = decode(models[1])
    monkeypatch.setattr(pyctcdecode.language_model, "kenlm", adapter)
    assert decode(models[0]) == expected != decode(None)


@pytest.mark.parametrize("name", ["store", "lm.ngram", "lm.arpa", "lm.bin", "lm.klm", "lm.bin.gz"])
def test_pyctcdecode_saves_and_loads_any_model(make_store, tmp_path, monkeypatch, name):
    pyctcdecode, store = pytest.importorskip("pyctcdecode"), make_store(SAM)
    monkeypatch.setattr(pyctcdecode.language_model, "kenlm", adapter)
    if name != "store":
        store.export(tmp_path / name)
    config = adapter.Config()
    config.load_method = adapter.LoadMethod.LAZY
    model = adapter.Model(store.path if name == "store" else tmp_path / name, config)
    (saved := tmp_path / "saved").mkdir()
    pyctcdecode.LanguageModel(model, ["I", "am"]).save_to_dir(saved)
    expected = pytest.approx(Reference(SAM, 3).score("I am Sam"), abs=1e-5)
    for package in (adapter, pytest.importorskip("kenlm")):
        monkeypatch.setattr(pyctcdecode.language_model, "kenlm", package)
        loaded = pyctcdecode.LanguageModel.load_from_dir(str(saved))
        assert loaded._kenlm_model.score("I am Sam") == expected


def test_the_path_of_a_method_that_kenlm_lacks(make_store):
    store = make_store(SAM)
    expected = store.train(smoothing="laplace").score("I am Sam")
    assert adapter.Model(adapter.Model(store.path).path).score("I am Sam") == expected


def test_a_missing_file_is_an_os_error(tmp_path):
    with pytest.raises(OSError, match=r"absent\.bin"):
        adapter.Model(tmp_path / "absent.bin")
