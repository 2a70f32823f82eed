"""Importing, mixing, pruning and exporting models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ngramdb.api.modelling import Modelling
from ngramdb.errors import OptionError, log
from ngramdb.files.options import ReadKeywords, ReadOptions
from ngramdb.runtime.resources import ResourceOptions
from ngramdb.storage.records import DEFAULT_MODEL, check_name
from ngramdb.text.tokenizers import Tokenizer

if TYPE_CHECKING:
    from ngramdb.building.builder import Builder
    from ngramdb.models.model import Model
    from ngramdb.runtime.paths import AnyPath


class Exchanging(Modelling):
    def export(
        self,
        path: AnyPath,
        model: str = DEFAULT_MODEL,
        unk: str | None = None,
        words: AnyPath | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> None:
        """Write a model as an ARPA file, compressed by its extension; `-` is standard output.

        `unk` renames the unknown word. `words` is a file for the vocabulary, one word a line.
        """
        from ngramdb.files.outputs import check_output, open_output
        from ngramdb.formats.arpa.writer import Spelling, write_arpa
        from ngramdb.runtime.paths import STANDARD_STREAM

        for output in (path, words):
            if output is not None and Path(output) != STANDARD_STREAM:
                check_output(Path(output), inputs=())
        if words is not None and Path(words).resolve() == Path(path).resolve():
            raise OptionError("The ARPA file and `--words` are the same file. Give each its own.")
        chosen = self._resources.updated(**resources).local()
        with ExitStack() as outputs:
            file = outputs.enter_context(open_output(path))
            word_file = None if words is None else outputs.enter_context(open_output(words))
            opened = self._backoff_model(model, "exported")
            spelling = Spelling(opened, unk)
            write_arpa(opened, spelling, file, chosen)
            if word_file:
                word_file.write(spelling.word_list().data)

    def import_arpa(
        self,
        path: AnyPath,
        name: str,
        *,
        tokenizer: str = "verbatim",
        lowercase: bool = False,
        stem: str | None = None,
        encoding: str = "utf-8",
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """Read an ARPA file as a model, which replaces any of the same name.

        The tokenizer is for the text that the model will score. The file's words are not changed.
        """
        from ngramdb.formats.arpa.importer import Importer
        from ngramdb.formats.arpa.reader import ArpaFile

        rules = Tokenizer.create(tokenizer, lowercase, stem)
        file = ArpaFile(path, encoding)
        with self._building(name, "imported", rules, **resources) as builder:
            return self._commit_model(builder.transaction, Importer(file, builder).write())

    def mix(
        self,
        models: Sequence[str],
        name: str,
        weights: Sequence[float] | None = None,
        dev: AnyPath | Iterable[AnyPath] | None = None,
        *,
        reading: ReadKeywords | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """Interpolate models into one, with the given weights or those that fit `dev` best.

        With neither, the weights are equal. `reading` has the options for reading `dev`.
        """
        from ngramdb.building import mixture
        from ngramdb.files.corpus import Corpus

        if isinstance(models, str) or len(models) < 2:
            raise OptionError("Name at least two models to mix.")
        if weights is not None and dev is not None:
            raise OptionError("Give `--weights`, or `--dev` to fit them, but not both.")
        shares = mixture.check_weights(weights, len(models))
        parts = [self._backoff_model(model, "mixed") for model in models]
        tokenizer = mixture.shared_tokenizer(parts)
        with self._building(name, "mixture", tokenizer, **resources) as builder:
            if dev is not None:
                corpus = Corpus(dev, tokenizer, ReadOptions(**reading or {}))
                shares = mixture.fit_weights(parts, corpus, builder.resources)
            record = mixture.mix_models(parts, shares, builder)
            return self._commit_model(builder.transaction, record)

    def prune(
        self,
        model: str,
        name: str,
        threshold: float | None = None,
        max_ngrams: int | None = None,
        **resources: Unpack[ResourceOptions],
    ) -> Model:
        """Drop the n-grams that matter least, by relative entropy (Stolcke).

        An n-gram goes if that raises the perplexity by less than the fraction `threshold`, or if
        it is not among the `max_ngrams`, of all orders together, that matter most.
        """
        from ngramdb.building.pruner import Limits, Pruner

        limits = Limits(threshold, max_ngrams)
        opened = self._backoff_model(model, "pruned")
        with self._building(name, "pruned", opened.tokenizer, **resources) as builder:
            return self._commit_model(builder.transaction, Pruner(opened, limits, builder).write())

    @contextmanager
    def _building(
        self, name: str, kind: str, tokenizer: Tokenizer, **resources: Unpack[ResourceOptions]
    ) -> Iterator[Builder]:
        from ngramdb.building.builder import Builder

        check_name("model", name)
        with self._write(**resources) as (transaction, chosen):
            yield Builder(name, kind, tokenizer, transaction, chosen.local())
        if name == DEFAULT_MODEL:
            log.warning("The default model no longer follows the counts, until you train it again.")

    def _backoff_model(self, name: str, action: str) -> Model:
        """Open a model, unless its n-grams and backoff weights leave something out."""
        model = self.model(name)
        rule = model.index.rule
        if rule.skips_lower_orders:
            cause = "it backs off straight to the uniform distribution, not to a shorter context"
        elif rule.unseen_backoff:
            cause = f"it weights an unseen context by {10**rule.unseen_backoff:.3g}, not by 1"
        else:
            return model
        raise OptionError(
            f"Model {name!r} ({model.smoothing}) cannot be {action}, because ARPA's backoff form "
            f"cannot express it: {cause}. Train one with the default `--smoothing`, or another."
        )
