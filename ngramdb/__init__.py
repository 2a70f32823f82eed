"""An n-gram count store: count once, then query, append, re-smooth, mix and sample.

Names load on first use, so that a command imports only the libraries that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ngramdb.crossvalidation import crossval as crossval
    from ngramdb.errors import NgramdbError as NgramdbError
    from ngramdb.evaluation.splits import split as split
    from ngramdb.model import Model as Model
    from ngramdb.model import load as load
    from ngramdb.model import mix as mix
    from ngramdb.rehearsal import compile as compile
    from ngramdb.store import Store as Store
    from ngramdb.store import create as create
    from ngramdb.store import open as open
    from ngramdb.store import open_or_create as open_or_create

_MODULES = {
    "Model": "ngramdb.model",
    "NgramdbError": "ngramdb.errors",
    "Store": "ngramdb.store",
    "compile": "ngramdb.rehearsal",
    "create": "ngramdb.store",
    "crossval": "ngramdb.crossvalidation",
    "load": "ngramdb.model",
    "mix": "ngramdb.model",
    "open": "ngramdb.store",
    "open_or_create": "ngramdb.store",
    "split": "ngramdb.evaluation.splits",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ngramdb' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(_MODULES)
