"""Comparing and explaining models."""

from ngramdb.api.modelling import Modelling


class Evaluating(Modelling):
    pass
