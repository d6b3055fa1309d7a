"""A driver and two workers on hosts of their own, which share only links of 1 Gbit/s.

Each host is a network namespace that has no route out, and that cannot see the others' folders.
Run it with ``-s`` to see a round's time and bytes beside the plan's.
"""

import os
import re
import secrets
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from processes import require, with_tmpfs
from services import HOMELESS, PROJECT, Cluster, minio, read, s3_options, s3_server

import glove_spark
from benchmarks.standalone import JOBS, Host, standalone, wait_for
from benchmarks.text import write_corpus

WORDS, EPOCHS = 100_000, 6
COUNTING = glove_spark.CountSettings(min_count=1, max_vocab=WORDS, window=5)
TRAINING = glove_spark.TrainSettings(dim=300, epochs=EPOCHS, partitions=2, merges_per_epoch=1)
FLAGS = f"--min-count=1 --max-vocab={WORDS} --window=5 --dim=300 --epochs={EPOCHS} --partitions=2"


def call(line):
    subprocess.run(line.split(), check=True)


@pytest.fixture
def hosts():
    require(os.geteuid() == 0 and shutil.which("ip") and shutil.which("tc"), "root, and iproute2")
    switch, *names = (f"glove-spark-{secrets.token_hex(4)}" for _ in range(4))
    with ExitStack() as cleanup:
        for name in (switch, *names):
            call(f"ip netns add {name}")
            cleanup.callback(call, f"ip netns delete {name}")
        call(f"ip -n {switch} link add bridge0 up type bridge")
        for number, name in enumerate(names, 1):
            port = f"port{number}"
            call(f"ip -n {name} link add eth0 type veth peer name {port} netns {switch}")
            call(f"ip -n {switch} link set {port} master bridge0 up")
            call(f"ip -n {name} address add 192.0.2.{number}/24 dev eth0")
            for device in ("lo", "eth0"):
                call(f"ip -n {name} link set {device} up")
            for end in (f"{name} qdisc add dev eth0", f"{switch} qdisc add dev {port}"):
                call(f"tc -n {end} root tbf rate 1gbit burst 1mb latency 50ms")
        yield [Host(f"192.0.2.{n}", ["ip", "netns", "exec", x]) for n, x in enumerate(names, 1)]


def traffic(process):
    """Return the bytes that a process's host has received and sent."""
    numbers = Path(f"/proc/{process.pid}/net/dev").read_text().partition("eth0:")[2].split()
    return int(numbers[0]), int(numbers[8])


@pytest.mark.slow
def test_the_same_bits_and_the_planned_traffic(spark, hosts, jars, archive, tmp_path):
    corpus = write_corpus(tmp_path / "corpus.txt", 15 * WORDS, core=WORDS)
    store, driver, *homes = (tmp_path / x for x in ("s3", "driver", "worker-1", "worker-2"))
    for folder in (store, driver, *homes):
        folder.mkdir()
    with s3_server(store) as (_, bucket), bucket.open_output_stream("corpus.txt") as file:
        file.write(corpus.read_bytes())
    hidden = [PROJECT / "glove_spark", JOBS, archive.parent, driver, store]
    for number, unseen in enumerate([homes, [*hidden, homes[1]], [*hidden, homes[0]]]):
        hosts[number].prefix.extend(with_tmpfs("1m", *unseen))

    address, readings = f"{hosts[0].address}:9000", []
    with (
        minio(store, address, hosts[0].prefix),
        standalone(tmp_path, env=HOMELESS, hosts=hosts) as (url, workers),
    ):
        cluster = Cluster(url, workers, s3_options(address, jars), archive, driver, hosts[0])
        paths = "s3a://bucket/corpus.txt", "--out=s3a://bucket/run", "--merges-per-epoch=1"
        with cluster.start("run.py", *paths, *FLAGS.split()) as job:
            for epoch in (2, EPOCHS - 1):
                wait_for(lambda: f"epoch {epoch}/" in cluster.log or job.poll() is not None, 600)  # noqa: B023
                assert job.poll() is None, cluster.log[-5000:]
                readings.append([time.monotonic(), *traffic(job)])
            assert job.wait(400) == 0, cluster.log[-5000:]

    glove_spark.run(spark, corpus, local := tmp_path / "local", COUNTING, TRAINING)
    with s3_server(store) as (_, bucket):
        assert hash(read(bucket, "run/vectors.txt")) == hash((local / "vectors.txt").read_bytes())
    shape = glove_spark.Cluster(executors=2, executor_cores=1, network=1)
    plan = glove_spark.plan(glove_spark.Counts.open(local), shape, training=TRAINING)
    seconds, received, sent = np.diff(readings, axis=0)[0] / (EPOCHS - 3)
    planned = plan["traffic_per_round"]
    in_rounds = sum(x for name, x in plan["seconds"].items() if re.search("kernel|exchange", name))
    print(
        f"\nA round: {seconds:.1f} s ({in_rounds / EPOCHS:.1f}), "
        f"{sent / 1e6:.0f} MB from the driver ({planned['driver_out'] / 1e6:.0f}), "
        f"{received / 1e6:.0f} MB to it ({planned['driver_in'] / 1e6:.0f})"
    )
    assert received == pytest.approx(planned["driver_in"], rel=0.3)
    assert sent == pytest.approx(planned["driver_out"], rel=0.3)
