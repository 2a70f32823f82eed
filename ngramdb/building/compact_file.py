"""Makes the compact file of any model that lists its n-grams."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ngramdb.models.compact.runs import IncompleteError
from ngramdb.models.compact.writer import CompactWriter
from ngramdb.models.file import ModelFile
from ngramdb.models.interface import BackoffModel
from ngramdb.runtime.paths import temporary_folder
from ngramdb.runtime.resources import Resources
from ngramdb.runtime.workspace import Workspace
from ngramdb.storage.records import UNTRAINED, ModelRecord
from ngramdb.text import buffers


@contextmanager
def compact_file(model: BackoffModel, record: ModelRecord, resources: Resources) -> Iterator[Path]:
    """It lies in scratch space."""
    resources = resources.local().holding(*buffers.extent(model.words.spellings))
    with temporary_folder(resources.temp_dir) as scratch:
        path, has_lone_weights = scratch / "compact", record.smoothing in UNTRAINED
        writer = CompactWriter(
            model, model.rule, record, has_lone_weights, Workspace(scratch, resources)
        )
        try:
            writer.write(path)
        except IncompleteError:
            from ngramdb.building.builder import Builder
            from ngramdb.building.model_copies import copy_model

            draft = ModelRecord(record.name, tokenizer={"name": "verbatim"})
            draft = copy_model(model, Builder(scratch, draft, scratch, resources))
            complete = ModelFile(draft.path(scratch), draft).layout
            assert isinstance(complete, BackoffModel)
            writer = replace(writer, model=complete, record=replace(record, ngrams=draft.ngrams))
            writer.write(path)
        del writer  # and its scratch arrays
        yield path
