"""Blocks of count files to a segment, whether their counts are complete or cut off."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ngramdb.counts import partitions
from ngramdb.counts.cutoff import sum_orders
from ngramdb.counts.merge import roll_up
from ngramdb.counts.rollup import Destination
from ngramdb.counts.word_ids import Numbering
from ngramdb.errors import InputError, log
from ngramdb.formats.count_files.blocks import Block, ParsedPart
from ngramdb.runtime.resources import Resources
from ngramdb.storage.records import Segment

LARGEST_TOTAL = 2**62


def highest_order(blocks: list[Block]) -> int:
    return max(int(np.flatnonzero(block.sizes)[-1]) for block in blocks)


def count_blocks(
    blocks: list[Block],
    numbering: Numbering,
    destination: Destination,
    resources: Resources,
    min_count: int,
) -> Segment:
    order = destination.order
    cutoff = _cutoff(blocks, order, min_count)
    ids, words = numbering.finish()
    ids_path = destination.scratch / "ids"
    ids_path.write_bytes(ids.data)
    rows = sum(int(block.sizes[: order + 1].sum()) for block in blocks)
    parts = list(_parts(blocks, ids_path, partitions.rows_per_task(rows, order, resources)))
    if order > 1 and not cutoff:
        return roll_up(parts, words, destination, resources)
    return sum_orders(parts, words, destination, resources, cutoff, min_count)


def _cutoff(blocks: list[Block], order: int, min_count: int) -> int:
    """0 if the counts are complete up to `order`; else the least count that is kept."""
    if sum(block.total for block in blocks) > LARGEST_TOTAL:
        raise InputError("The counts add up to more than 64 bits can hold. Check the files.")
    if max(block.most[1 : order + 1].max() for block in blocks) < min_count:
        raise InputError(
            f"No n-gram of up to {order} word(s) has a count of {min_count} or more. "
            "Lower `--min-count`, or use a store of a higher order."
        )
    highest = highest_order(blocks)
    least = min(int(block.least[1 : order + 1].min()) for block in blocks)
    is_balanced = ~np.sum([block.balance for block in blocks], axis=0).any(axis=0)
    if highest > order:
        log.warning("N-grams of more than %d word(s), the store's order, were left out.", order)
    if is_balanced[1:order].all() and least >= min_count:
        return 0
    if highest < order and is_balanced[1:highest].all() and (highest > 1 or least == 1):
        raise InputError(
            f"The counts stop at order {highest}, but the store has order {order}. "
            "Import them into a new folder, without `--order`."
        )
    return max(least, int(min_count))


def _parts(blocks: list[Block], ids_path: Path, rows_each: int) -> Iterator[ParsedPart]:
    first, rows = 0, 0
    for end, block in enumerate(blocks, start=1):
        rows += int(block.sizes.sum())
        if rows >= rows_each or end == len(blocks):
            yield ParsedPart(blocks[first:end], ids_path)
            first, rows = end, 0
