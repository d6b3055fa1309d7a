"""YARN and HDFS, from Hadoop's own mini-cluster, which kills a container that outgrows its size."""

import json
import os
import re
import shutil
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway
from services import PROJECT, fetch_jars, submitter_environment

import glove_spark
from benchmarks.standalone import JOBS, LOOPBACK, SPARK_HOME, kill_family, server
from benchmarks.text import write_corpus
from glove_spark.cli.main import main

pytestmark = pytest.mark.slow

TOKENS, WORDS = 10_000_000, 100_000
TRAINING = glove_spark.TrainSettings(dim=300, epochs=2, partitions=2)
JAVA_HOME = os.environ.get("JAVA_HOME") or str(Path(shutil.which("java")).resolve().parents[1])
SETTINGS = {
    "yarn.nodemanager.pmem-check-enabled": "true",
    "yarn.nodemanager.vmem-check-enabled": "false",
    "yarn.nodemanager.container-monitor.interval-ms": "200",
    "yarn.minicluster.yarn.nodemanager.resource.memory-mb": "16384",
    "yarn.scheduler.minimum-allocation-mb": "128",  # Or it rounds sizes up to whole gigabytes.
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": "100",
    "yarn.scheduler.capacity.maximum-am-resource-percent": "1",
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.resourcemanager.hostname": LOOPBACK,
    "yarn.nodemanager.hostname": LOOPBACK,
    "yarn.resourcemanager.am.max-attempts": "1",
}


class Hadoop:
    def __init__(self, jvm, folder):
        self.folder, self._package = folder, jvm.org.apache.hadoop
        conf = self._package.yarn.conf.YarnConfiguration()
        for name, value in (SETTINGS | {"hdfs.minidfs.basedir": str(folder / "hdfs")}).items():
            conf.set(name, value)
        self._files = self._package.hdfs.MiniDFSCluster.Builder(conf).build().getFileSystem()
        yarn = self._package.yarn.server.MiniYARNCluster("test", 1, 1, 1)
        yarn.init(conf)
        yarn.start()
        assert yarn.waitForNodeManagersToConnect(60_000)
        (folder / "conf").mkdir()
        yarn.getConfig().unset(
            "net.topology.node.switch.mapping.impl"
        )  # A class of the mini's own.
        yarn.getConfig().writeXml(jvm.java.io.FileOutputStream(f"{folder}/conf/yarn-site.xml"))
        shutil.copy(folder / "conf/yarn-site.xml", folder / "conf/core-site.xml")
        site = {
            "yarn.jars": f"local:{SPARK_HOME}/jars/*",
            "ui.enabled": "false",
            "task.maxFailures": "1",  # A retry would hide a killed container.
            "executor.maxNumFailures": "1",
        }
        for role in ("yarn.appMasterEnv", "executorEnv"):
            site |= {f"{role}.JAVA_HOME": JAVA_HOME, f"{role}.SPARK_LOCAL_IP": LOOPBACK}
        lines = (f"spark.{name} {value}\n" for name, value in site.items())
        (folder / "conf/spark-defaults.conf").write_text("".join(lines))

    def put(self, file, name):
        self._files.copyFromLocalFile(*map(self._package.fs.Path, (str(file), name)))

    def checksums(self, model):
        stream = self._files.open(self._package.fs.Path(f"{model}/glove-spark.json"))
        return json.loads(stream.readAllBytes())["crc32"]

    def run(self, *command):
        folders = dict.fromkeys(["HADOOP_CONF_DIR", "SPARK_CONF_DIR"], str(self.folder / "conf"))
        with server(command, log := self.folder / "log", submitter_environment() | folders) as job:
            assert job.wait(600) == 0, log.read_text()[-5000:]


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory, hadoop_version, archive):
    folder = tmp_path_factory.mktemp("hadoop")
    (folder / "environment.tar.gz").symlink_to(archive)
    (folder / "jobs").symlink_to(JOBS)
    packages = [f"org.apache.hadoop:hadoop-client-minicluster:{hadoop_version}"]
    packages += ["org.junit.jupiter:junit-jupiter-api:5.13.3", "org.mockito:mockito-core:4.11.0"]
    packages += [f"org.bouncycastle:{name}-jdk18on:1.82" for name in ("bcprov", "bcpkix")]
    packages += ["org.slf4j:slf4j-reload4j:1.7.36"]
    with (folder / "hadoop.log").open("w") as log:
        port, process = launch_gateway(
            classpath=fetch_jars(folder, *packages),
            javaopts=["--add-opens=java.base/java.lang=ALL-UNNAMED", "-Xmx1g"],
            redirect_stdout=log,
            redirect_stderr=log,
            cwd=folder,
            return_proc=True,
        )
        java = psutil.Process(process.pid)
        try:
            started = Hadoop(
                JavaGateway(
                    gateway_parameters=GatewayParameters(port=port, enable_memory_management=False)
                ).jvm,
                folder,
            )
            listening = (one.laddr.ip for one in java.net_connections() if one.status == "LISTEN")
            assert all(address.endswith(LOOPBACK) for address in listening)
            yield started
        finally:
            kill_family(java)


@pytest.fixture(scope="module")
def expected(spark, hadoop, tmp_path_factory):
    """Put a corpus on HDFS, and return the checksums of its model in local mode."""
    folder = tmp_path_factory.mktemp("local")
    hadoop.put(corpus := write_corpus(folder / "corpus.txt", TOKENS, core=WORDS), "/corpus.txt")
    counting = glove_spark.CountSettings(max_vocab=WORDS)
    counts = glove_spark.count(spark, corpus, folder / "counts", counting)
    return glove_spark.train(spark, counts, folder / "model", TRAINING).manifest["crc32"]


@pytest.fixture(scope="module")
def planned():
    line = f"plan --tokens {TOKENS} --words {WORDS} --dim 300 --epochs 2 --executors 2"
    result = CliRunner().invoke(main, f"{line} --executor-cores 1 --json")
    return json.loads(result.stdout)["commands"]


def test_the_lines_that_plan_prints_work_in_client_mode(hadoop, expected, planned):
    for line in planned:
        for blank in ("CORPUS", "COUNTS", "MODEL"):
            line = line.replace(blank, "/corpus.txt" if blank == "CORPUS" else f"/{blank.lower()}")
        hadoop.run("sh", "-c", line.replace("MASTER", "yarn"))
    assert hadoop.checksums("/model") == expected


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_submit_with_those_sizes(hadoop, expected, planned, archive, mode):
    sizes = re.findall(r"--(?:\w+-(?:memory|cores) |conf spark\.(?!pyspark))\S+", planned[1])
    flags = f"--out=hdfs:///{mode} --max-vocab={WORDS} --dim=300 --epochs=2 --partitions=2"
    hadoop.run(
        *(PROJECT / "deploy/submit.sh", "yarn", archive, "--deploy-mode", mode),
        *(*" ".join(sizes).split(), JOBS / "run.py", "hdfs:///corpus.txt", *flags.split()),
    )
    assert hadoop.checksums(f"/{mode}/model") == expected
