import pickle
import warnings
from io import BytesIO

import pytest

from tests.reference import SAM
from tests.scanning import write_records
from tests.stores import write_lines

font_manager = pytest.importorskip("matplotlib.font_manager")
RARE = "\U00030ede"  # a Chinese letter that no usual font has


@pytest.fixture
def store(make_store, tmp_path):
    records = [{"text": f"{RARE} " * n + "$^{$", "year": 1900 + n, "by": "$^{$"} for n in (1, 3)]
    store = make_store(SAM, order=2, keep_text=True)
    store.ingest(write_records(tmp_path / "a.jsonl", records))
    return store


def test_each_plot_can_be_the_result(store, tmp_path):
    test = write_lines(tmp_path / "test.txt", SAM)
    compared = store.compare(test, smoothing="laplace", plot=False)["perplexity"].to_pylist()
    for figure, heights in [
        (store.trend(RARE, "year", plot=True), [500_000, 750_000]),
        (store.stats(plot=True), [5, 5, 4, 4, 3, 3, 2, 2, 1, 1]),
        (store.compare(test, smoothing="laplace", plot=True), compared),
    ]:
        assert list(pickle.loads(pickle.dumps(figure)).axes[0].lines[0].get_ydata()) == heights


def test_a_figure_shows_itself_with_its_labels_as_text(store):
    assert store.trend("$^{$", "by", plot=True)._repr_png_().startswith(b"\x89PNG")


def install_font(path, monkeypatch):
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    font, glyphs = FontBuilder(1000), [".notdef", "rare"]
    font.setupGlyphOrder(glyphs)
    font.setupCharacterMap({ord(RARE): "rare"})
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in glyphs})
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Rare Letters", "styleName": "Regular"})
    font.setupOS2(), font.setupPost(), font.save(path)
    path.with_name("broken.ttf").write_text("no font")
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    monkeypatch.setattr(
        font_manager, "findSystemFonts", lambda: map(str, path.parent.glob("*.ttf"))
    )


def test_a_letter_is_drawn_in_a_font_that_has_it(store, tmp_path, monkeypatch, caplog):
    store.trend(RARE, "year", plot=tmp_path / "trend.png")
    assert "No font of this machine" in caplog.text
    install_font(tmp_path / "rare.ttf", monkeypatch)
    with warnings.catch_warnings(action="error"):
        store.trend(RARE, "year", plot=True).savefig(BytesIO())
