import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ngramdb.files import inputs, json_arrays, source
from ngramdb.files.options import ReadOptions
from ngramdb.files.outputs import open_output
from ngramdb.files.readers import Reader


@pytest.fixture
def reader(tmp_path):
    def make(name, content, split_sentences=False, **options):
        with open_output(tmp_path / name) as file:
            if isinstance(content, dict):
                pq.write_table(pa.table(content), buffer := io.BytesIO(), row_group_size=7)
                content = buffer.getvalue()
            file.write(content.encode() if isinstance(content, str) else content)
        return Reader(
            tmp_path / name,
            ReadOptions(**options),
            split_sentences=split_sentences,
        )

    return make


@pytest.fixture(params=[1, 7, 1 << 20])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(json_arrays, "BLOCK_BYTES", request.param)
    monkeypatch.setattr(inputs, "_CHUNK_BYTES", max(request.param, 2))
