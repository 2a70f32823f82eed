"""Dropping, compacting, verifying, and exchanging counts."""

from ngramdb.api.base import StoreBase


class Maintaining(StoreBase):
    pass
