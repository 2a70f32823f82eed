import pytest

from ngramdb.runtime import duck


@pytest.mark.parametrize("is_small", [True, False])
def test_a_file_that_a_step_cannot_read_is_an_os_error(tmp_path, is_small):
    opened = duck.small_connection() if is_small else duck.task_connection(tmp_path, 10**8)
    with pytest.raises(OSError, match="gone"), opened as db:
        db.sql(f"FROM {duck.parquet_scan([tmp_path / 'gone.parquet'])}").fetchall()
