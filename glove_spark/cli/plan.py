"""The ``plan`` command."""

import json
import math
import shlex
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import click

import glove_spark
from glove_spark.cli.options import json_option, setting_options, settings_from, with_options
from glove_spark.cli.session import session_if_remote, spark_options
from glove_spark.errors import gigabytes
from glove_spark.settings import Cluster, CountSettings, Settings, TrainSettings, flag

_DECISIVE = ("window", "context", "dim", "epochs", "partitions", "merges_per_epoch", "subwords")
_STAGES = {
    "starting": "starting Spark",
    "counting": "counting",
    "laying_out": "laying out tiles",
    "kernel": "the kernel",
    "executors_exchange": "moving the model, on the executors",
    "driver_exchange": "moving and storing the model, on the driver",
    "subwords": "fitting subwords",
}


def _amount(text: str) -> int:
    """Read a whole number, which may be written as 6e9 or 400,000."""
    if not math.isfinite(number := float(text.replace(",", ""))):
        raise ValueError(f"{text} is not a number")
    return int(number)


@with_options(
    [
        *setting_options(Cluster),
        *setting_options(CountSettings, TrainSettings, only=_DECISIVE),
        *spark_options(),
    ]
)
@click.command()
@click.argument("counts", required=False)
@click.option("--tokens", type=_amount, metavar="N", help="Tokens in the corpus, such as 6e9.")
@click.option("--words", type=_amount, metavar="N", help="Words in the vocabulary.")
@json_option
def plan(
    counts: str | None, tokens: int | None, words: int | None, as_json: bool, **flags: Any
) -> None:
    """Estimate a job's memory, traffic and time, and print how to submit it.

    Give COUNTS, or --tokens and --words. With no --executors, the plan is for this machine.
    """
    source: glove_spark.Counts | glove_spark.Size
    if counts and not (tokens or words):
        with session_if_remote(flags, counts) as (spark, _):
            source = glove_spark.Counts.open(counts, spark)
    elif tokens and words and not counts:
        source = glove_spark.Size(tokens, words)
    else:
        raise click.UsageError("Give either COUNTS, or both --tokens and --words.")
    cluster, counting = settings_from(Cluster, flags), settings_from(CountSettings, flags)
    training = settings_from(TrainSettings, flags)
    found = glove_spark.plan(source, cluster, counting, training)

    train = [counts or "COUNTS", "--out", "MODEL", *_given(training)]
    train += [] if training.partitions else ["--partitions", str(found["partitions"])]
    count = ["CORPUS", "--out", "COUNTS", *_given(counting), "--max-vocab", str(words)]
    jobs = {"train": train} if counts else {"count": count, "train": train}
    found["commands"] = [_command(job, given, cluster, found) for job, given in jobs.items()]
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(_describe(found, counts)))
    if found["problem"]:
        raise click.ClickException(
            f"This does not fit: it needs {found['problem']}. Use a smaller --dim or vocabulary, "
            "or more memory."
        )


def _given(settings: Settings) -> Iterator[str]:
    for setting in fields(settings):
        if (value := getattr(settings, setting.name)) != getattr(type(settings)(), setting.name):
            yield from (flag(setting), str(value))[: 1 if value is True else 2]


def _command(job: str, arguments: list[str], cluster: Cluster, found: dict[str, Any]) -> str:
    if not cluster.executors:
        return shlex.join(["glove-spark", job, *arguments])
    memory, cores = found["memory"], found["cores"]
    conf = {
        "executor.instances": cluster.executors,
        "cores.max": cluster.executors * cores,
        "task.cpus": cores if job == "train" else found["counting_task_cpus"],
        # YARN and Kubernetes count Python as overhead of the JVM, beside the JVM's own.
        "driver.memoryOverhead": _megabytes(memory["driver_python"] + memory["jvm_overhead"]),
        "executor.memoryOverhead": _megabytes(memory["executor_python"] + memory["jvm_overhead"]),
    }
    spark = [
        "spark-submit --master MASTER --archives environment.tar.gz#environment",
        f"--driver-memory {_megabytes(memory['driver_jvm'])} --executor-cores {cores} "
        f"--executor-memory {_megabytes(memory['executor_jvm'])}",
        *(f"--conf spark.{key}={value}" for key, value in conf.items()),
        "--conf spark.pyspark.python=./environment/bin/python",
        '--conf spark.pyspark.driver.python="$(command -v python3)"',
        shlex.join([f"jobs/{job}.py", *arguments]),
    ]
    return " \\\n  ".join(spark)


def _megabytes(size: float) -> str:
    return f"{math.ceil(size / 2**28) * 256}m"


def _describe(found: dict[str, Any], counts: str | None) -> Iterator[str]:
    memory = {name: gigabytes(size) for name, size in found["memory"].items()}
    traffic = {name: gigabytes(size) for name, size in found["traffic_per_round"].items()}
    seconds, (wide, narrow) = found["seconds"], found["stripes"]
    about = "" if counts else "about "
    executor_jvm = f", {memory['executor_jvm']} of JVM heap" * bool(found["memory"]["executor_jvm"])
    rows = {
        "Counts": f"{found['words']:,} words, {about}{found['pairs']:,} pairs",
        "Grid": f"{wide} x {narrow} partitions of {found['blocks']} x {found['blocks']} tiles, "
        f"{found['rounds']} rounds",
        "Model": memory["model"],
        "Driver": f"{memory['driver_python']} for Python, {memory['driver_jvm']} of JVM heap",
        "Each executor": f"{memory['executor_python']} for Python{executor_jvm}, "
        f"{gigabytes(found['scratch_per_executor'])} of scratch disk",
        "Traffic a round": f"{traffic['driver_out']} from the driver, {traffic['driver_in']} to "
        f"it, {traffic['executors']} in and out of all tasks",
        "Time": f"about {_duration(seconds['total'])}, projected from a two-core machine",
    }
    yield from (f"{name:<17}{text}" for name, text in rows.items())
    for key, name in _STAGES.items():
        if seconds[key]:
            yield f"{_duration(seconds[key]):>25}  {name}"
    yield from (f"\n{command}" for command in found["commands"])


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
