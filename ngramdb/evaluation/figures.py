"""A Matplotlib figure whose labels are plain text, in fonts that have their letters."""

import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from ngramdb.errors import log
from ngramdb.files.outputs import open_output

PLAIN_TEXT: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
NOTEBOOK_DPI = 100


class Plot(Figure):
    """It needs no display and no pyplot, also to show itself in a notebook."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(PLAIN_TEXT):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png", dpi=NOTEBOOK_DPI)
        return picture.getvalue()

    def write(self, path: Path) -> None:
        format = path.suffix.lower()[1:]
        with warnings.catch_warnings(record=True) as caught, open_output(path) as file:
            self.savefig(file, format=format)
        if format != "svg" and any("Glyph" in str(warning.message) for warning in caught):
            log.warning(
                "No font of this machine has some of the plot's letters. "
                "Install one that has, such as a Noto font, or plot to an .svg file."
            )

    def choose_fonts(self) -> None:
        """Matplotlib falls back only to the fonts that it is given by name."""
        labels = self.findobj(Text)
        letters = {ord(letter) for label in labels for letter in label.get_text()}
        usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
        if missing := letters - usual.get_charmap().keys():
            families = [*rcParams["font.family"], *_families_with(missing)]
            for label in labels:
                label.set_fontfamily(families)


def _families_with(letters: set[int]) -> list[str]:
    manager, families = font_manager.fontManager, []
    # Matplotlib lists the fonts once, and so misses those that were installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
            manager.addfont(path)
    # A "last resort" font has a box for every letter.
    fonts = [
        font for font in manager.ttflist if "lastresort" not in font.name.lower().replace(" ", "")
    ]
    for font in sorted(
        fonts, key=lambda f: (f.style != "normal", f.weight != 400, "Sans" not in f.name, f.name)
    ):
        with suppress(OSError, RuntimeError):  # such as one that was removed since
            if letters and (found := set(filter(FT2Font(font.fname).get_char_index, letters))):
                families.append(font.name)
                letters = letters - found
    return families
