"""Counts some documents of kept text again, as a segment to train on."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ngramdb.building.recipe import Recipe
from ngramdb.building.selection import temporary_segment
from ngramdb.counts.merge import roll_up
from ngramdb.counts.partitions import key_order
from ngramdb.counts.tables import Ngrams
from ngramdb.documents.collection import Documents
from ngramdb.documents.edges import Edges, pieces, size_of
from ngramdb.documents.patterns import Pattern
from ngramdb.documents.text import Text
from ngramdb.errors import OptionError
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment

PART_TOKENS = 2**19


def counted_where(
    documents: Documents, recipe: Recipe, scratch: Path, resources: Resources
) -> Segment:
    with closing(documents):
        if not size_of(edges := documents.edges(recipe.where)):
            raise OptionError(
                f"No document with words meets the condition {recipe.where!r}. "
                "Train with another `--where`, or with none."
            )
        return counted(documents.text, edges, recipe.order, scratch, resources)


def counted(text: Text, edges: Edges, order: int, scratch: Path, resources: Resources) -> Segment:
    """Its folder is a whole path."""
    parts = [_Part(text, piece, order) for piece in pieces(edges, PART_TOKENS)]
    with temporary_segment(scratch, order) as destination:
        segment = roll_up(parts, text.words, destination, resources)
    return replace(segment, folder=str(scratch / segment.folder))


@dataclass(frozen=True)
class _Part:
    """A row for each n-gram that begins in it. Of the lower orders, only the sentences' starts."""

    text: Text
    edges: Edges
    order: int

    def rows(self, order: int) -> int:
        return size_of(self.edges) if order == self.order else 0

    def read(self, order: int) -> Ngrams:
        pattern = Pattern(self.text, ["*" if order == self.order else "<s>", *"*" * (order - 1)])
        places = np.concatenate([np.empty(0, np.int64), *pattern.places(self.edges)])
        columns = np.stack(pattern.ids(places, key_order(order)))
        return Ngrams(columns, np.ones(len(places), np.int64), None)
