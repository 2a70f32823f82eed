"""The SQL functions that call a model. Nothing heavy is loaded until a query runs one."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ngramdb.errors import OptionError
from ngramdb.runtime import duck
from ngramdb.runtime.resources import Resources
from ngramdb.runtime.sql_functions import register
from ngramdb.sql.scans import statement
from ngramdb.storage.folder import StoreFolder

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from ngramdb.models.text_model import TextModel

LEAST_SHARED_BYTES = 2**15
_ROWS = "STRUCT(ngram VARCHAR, log10_prob FLOAT, log10_backoff FLOAT)[]"


class ModelFunctions:
    def __init__(self, folder: StoreFolder, resources: Resources) -> None:
        self._folder, self._state, self._resources = folder, folder.state, resources
        self._models: dict[str, TextModel] = {}
        self._opening = threading.Lock()
        self._pool = ThreadPoolExecutor(resources.workers)

    def register(self, connection: duck.Connection) -> None:
        vectorised: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        for function in (self.log10_prob, self.perplexity):
            name = f"ngramdb_{function.__name__}"
            register(connection, name, function, ["VARCHAR"] * 2, "DOUBLE", **vectorised)
        level = ["VARCHAR", "BIGINT"]
        register(connection, "ngramdb_model_blocks", self.blocks, level, "BIGINT")
        register(
            connection, "ngramdb_model_block", self.block, [*level, "BIGINT"], _ROWS, **vectorised
        )
        connection.execute(statement("model_functions"))

    def log10_prob(self, texts: Any, names: Any) -> Any:
        from ngramdb.models.scores import LOG10_PROB

        return self._by_model(texts, names, lambda m, rows: self._totals(m, rows)[LOG10_PROB])

    def perplexity(self, texts: Any, names: Any) -> Any:
        from ngramdb.models.scores import LOG10_PROB, TOKENS, perplexity_of

        def measure(model: TextModel, rows: pa.Array) -> np.ndarray:
            model.require_probabilities()
            totals = self._totals(model, rows)
            return perplexity_of(totals[LOG10_PROB], totals[TOKENS])

        return self._by_model(texts, names, measure)

    def blocks(self, name: str, order: int) -> int:
        model = self._model(name)
        if not 1 <= order <= model.order:
            raise OptionError(f"Model {name!r} has orders 1 to {model.order}, not {order}.")
        return len(model.listing.blocks(order))

    def block(self, names: Any, orders: Any, numbers: Any) -> Any:
        """For each row, the list of one block's n-grams."""
        import pyarrow as pa

        calls = zip(names.to_pylist(), orders.to_pylist(), numbers.to_pylist(), strict=True)
        return pa.concat_arrays([_block_rows(self._model(name), n, at) for name, n, at in calls])

    def _model(self, name: str) -> TextModel:
        from ngramdb.building.store_models import open_if_current, open_model
        from ngramdb.models.text_model import TextModel

        with self._opening:
            if name not in self._models:
                # The query reads the store as it was, though the model may have changed since.
                file = self._state.find_model(name) and open_if_current(
                    self._folder.root, self._state, name
                )
                file = file or open_model(self._folder, name, self._resources)
                self._models[name] = TextModel(file, self._resources.updated(threads=1))
            return self._models[name]

    def _by_model(
        self, texts: Any, names: Any, measure: Callable[[TextModel, pa.Array], np.ndarray]
    ) -> pa.Array:
        """NULL where the text or the name is NULL, or where there is nothing to measure."""
        import numpy as np
        import pyarrow as pa
        import pyarrow.compute as pc

        from ngramdb.runtime.arrays import to_arrow
        from ngramdb.text.buffers import as_texts

        values = np.full(len(texts), np.nan)
        distinct = names.unique().to_pylist()
        if len(distinct) == 1 and None not in distinct and not texts.null_count:
            values[:] = measure(self._model(distinct[0]), as_texts(texts))
        else:
            for name in set(distinct) - {None}:
                rows = np.flatnonzero(pc.and_(pc.equal(names, name), texts.is_valid()))
                values[rows] = measure(self._model(name), as_texts(texts.take(rows)))
        missing = np.isnan(values)
        return pa.array(values, mask=missing) if missing.any() else to_arrow(values)

    def _totals(self, model: TextModel, texts: pa.Array) -> np.ndarray:
        """DuckDB gives a row group one thread, so each vector is shared out here."""
        import numpy as np

        if texts.nbytes < LEAST_SHARED_BYTES:
            return model.totals(texts)
        size = -(-len(texts) // self._resources.workers)
        shares = [texts[start : start + size] for start in range(0, len(texts), size)]
        others = self._pool.map(model.totals, shares[1:])
        return np.concatenate([model.totals(shares[0]), *others], axis=1)


def _block_rows(model: TextModel, order: int, number: int) -> pa.Array:
    import numpy as np
    import pyarrow as pa
    import pyarrow.compute as pc

    from ngramdb.runtime.arrays import constant, to_arrow

    layout = model.listing
    rows = layout.ngrams(order, layout.blocks(order)[number])
    words = [layout.words.spellings.take(to_arrow(ids)) for ids in rows.words.T]
    ngrams = pc.binary_join_element_wise(*words, constant(" "))
    if order < model.order:
        log_backoffs = to_arrow(layout.log_backoffs(rows.words) + 0)  # without -0.0
    else:
        log_backoffs = pa.nulls(len(ngrams), pa.float32())
    columns = pa.StructArray.from_arrays(
        [ngrams, to_arrow(rows.log_probs), log_backoffs], ["ngram", "log10_prob", "log10_backoff"]
    )
    return pa.LargeListArray.from_arrays(to_arrow(np.array([0, len(ngrams)])), columns)
