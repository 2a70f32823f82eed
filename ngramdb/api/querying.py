"""SQL and the questions that people ask of counts."""

from ngramdb.api.modelling import Modelling


class Querying(Modelling):
    pass
