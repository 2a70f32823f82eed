"""Importing, mixing, pruning and exporting models, and scoring files."""

from ngramdb.api.modelling import Modelling


class Exchanging(Modelling):
    pass
