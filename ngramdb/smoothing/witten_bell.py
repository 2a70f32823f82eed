"""Witten-Bell: a context backs off as often as it has met a new word."""

from dataclasses import dataclass

import numpy as np

from ngramdb.smoothing.base import Followers, Interpolating


@dataclass(frozen=True)
class WittenBell(Interpolating):
    def denominators(self, followers: Followers) -> np.ndarray:
        return followers.totals + followers.types
