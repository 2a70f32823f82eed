"""Commands that train a model and ask it for probabilities."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import ngramdb
from ngramdb.cli import options as o
from ngramdb.cli.output import print_record, print_rows, visible


def train(
    store: o.StorePath,
    model: o.ModelName = "default",
    order: o.ModelOrder = None,
    smoothing: o.Smoothing = "modified-kneser-ney",
    k: o.K = None,
    discount: o.Discount = None,
    lambdas: o.Lambdas = None,
    dev: o.Dev = None,
    min_count: o.MinCount = None,
    max_vocab: o.MaxVocab = None,
    vocab: o.Vocab = None,
    prune: o.Prune = None,
    source: o.Sources = None,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    temp_dir: o.TempDir = None,
    scheduler: o.Scheduler = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Build a model from the stored counts.

    Example: ngramdb train novels --model small --order 3 --prune 0,0,1
    """
    from ngramdb.runtime.cluster import cluster

    with (
        cluster(scheduler, store, memory=memory, threads=threads, temp_dir=temp_dir) as resources,
        ngramdb.open(store, **resources) as opened,
    ):
        trained = opened.train(
            model,
            order=order,
            smoothing=smoothing,
            k=k,
            discount=discount,
            lambdas=o.numbers("--lambdas", lambdas, float),
            dev=dev,
            min_count=min_count,
            max_vocab=max_vocab,
            vocab=vocab,
            prune=o.numbers("--prune", prune, int),
            source=source,
            **o.reading(field, encoding, format, skip_bad_records),
        )
    print_record(trained.summary(), json, csv)


def perplexity(
    store: o.StorePath,
    files: o.Files,
    model: o.ModelName = "default",
    bos: o.Bos = True,
    eos: o.Eos = True,
    field: o.Field = None,
    encoding: o.Encoding = "utf-8",
    format: o.Format = None,
    skip_bad_records: o.SkipBadRecords = False,
    memory: o.Memory = None,
    threads: o.Threads = None,
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Measure how well a model predicts text.

    Example: ngramdb perplexity novels test.txt
    """
    with ngramdb.open(store, memory=memory, threads=threads) as opened:
        evaluation = opened.model(model).evaluate(
            files,
            bos=bos,
            eos=eos,
            **o.reading(field, encoding, format, skip_bad_records),
        )
    print_record(asdict(evaluation), json, csv)


def prob(
    store: o.StorePath,
    word: o.Word,
    context: o.Context = "",
    model: o.ModelName = "default",
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Give the probability of a word after a context.

    Example: ngramdb prob novels holmes --context "said sherlock"
    """
    with ngramdb.open(store) as opened:
        log10_prob = opened.model(model).log10_prob(word, context)
    print_record({"prob": 10**log10_prob, "log10_prob": log10_prob}, json, csv)


def predict(
    store: o.StorePath,
    context: Annotated[
        str, Argument(metavar="CONTEXT", help="The words so far. Put -- before a leading -.")
    ],
    limit: o.Limit = 10,
    prefix: Annotated[str, Option(help="Only words that begin like this.")] = "",
    model: o.ModelName = "default",
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """List the likeliest next words.

    Example: ngramdb predict novels "<s> it was a" --limit 5
    """
    with ngramdb.open(store) as opened:
        best = opened.model(model).predict(context, limit, prefix)
    print_rows(({"word": word, "prob": p} for word, p in best), json, csv, ["word", "prob"])


def sample(
    store: o.StorePath,
    count: Annotated[int, Option(help="How many sentences.")] = 1,
    prompt: Annotated[str, Option(help="How each begins.")] = "",
    seed: Annotated[int | None, Option(help="Makes the result repeatable.")] = None,
    temperature: Annotated[float, Option(help="Below 1 is safer; above, wilder.")] = 1.0,
    top_k: Annotated[int | None, Option(help="Draw from this many of the likeliest words.")] = None,
    top_p: Annotated[
        float | None, Option(help="Draw from the likeliest words that hold this much mass.")
    ] = None,
    greedy: Annotated[bool, Option("--greedy", help="Always take the likeliest word.")] = False,
    max_words: Annotated[int, Option(help="The most words to add to a sentence.")] = 100,
    allow_unk: Annotated[bool, Option("--allow-unk", help="Let <unk> be drawn.")] = False,
    model: o.ModelName = "default",
    json: o.Json = False,
    csv: o.Csv = False,
) -> None:
    """Generate sentences.

    Example: ngramdb sample novels --count 3 --prompt "it was" --seed 1
    """
    with ngramdb.open(store) as opened:
        texts = opened.model(model).sample(
            count,
            prompt=prompt,
            seed=seed,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            greedy=greedy,
            max_words=max_words,
            allow_unk=allow_unk,
        )
    if json or csv:
        print_rows(({"text": text} for text in texts), json, csv, ["text"])
    else:
        for text in texts:
            print(visible(text))
