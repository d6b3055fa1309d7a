"""Jobs with --device cuda. They use numba's simulator, unless GLOVE_SPARK_TEST_GPU is set."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import plain
import pytest

import glove_spark
from glove_spark import CountSettings, GloveError, TrainSettings
from glove_spark.kernels.cuda import kernel, optimizers, steps
from glove_spark.kernels.grid import make_grid
from glove_spark.training import checkpoints, devices

ON_GPU = TrainSettings(dim=3, epochs=2, batch_size=20, unseen_weight=0, device="cuda")
UNSIMULATED = {name: x for name, x in os.environ.items() if name != "NUMBA_ENABLE_CUDASIM"}


@pytest.fixture(scope="module")
def counts(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    corpus = plain.write_corpus(folder / "t.txt", plain.topic_documents(0, 3, 4, 60))
    return glove_spark.count(spark, corpus, folder / "counts", CountSettings())


def on_cpu(spark, counts, out, settings):
    return glove_spark.train(spark, counts, out, replace(settings, device="cpu")).vectors()


def test_a_job_equals_the_cpus_but_for_rounding(spark, counts, tmp_path):
    kernel._kept.clear()  # Other tests' tiles are still on disk, and so would be kept.
    found = glove_spark.train(spark, counts, tmp_path / "gpu", ON_GPU).vectors()
    np.testing.assert_allclose(found, on_cpu(spark, counts, tmp_path / "cpu", ON_GPU), atol=1e-3)
    assert not kernel._kept


def test_tasks_train_on_it_too(spark, counts, tmp_path, in_tasks):
    settings = replace(ON_GPU, partitions=2)
    found = glove_spark.train(spark, counts, tmp_path / "gpu", settings).vectors()
    np.testing.assert_allclose(found, on_cpu(spark, counts, tmp_path / "cpu", settings), atol=5e-3)


def test_the_cpu_continues_a_job_that_the_gpu_began(spark, counts, tmp_path, monkeypatch, notes):
    class Interrupting(glove_spark.Progress):
        def advance(self, done, total, detail=""):
            if detail and done == 1:
                raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "_SHARE_OF_TIME", 1e9)
    settings = replace(ON_GPU, merges_per_epoch=1)
    with pytest.raises(KeyboardInterrupt):
        glove_spark.train(spark, counts, tmp_path / "m", settings, progress=Interrupting())
    model = glove_spark.train(
        spark, counts, tmp_path / "m", replace(settings, device="cpu"), progress=notes
    )
    assert "Continuing from the checkpoint at epoch 1" in notes.text
    np.testing.assert_allclose(
        model.vectors(), on_cpu(spark, counts, tmp_path / "c", settings), atol=1e-3
    )


@pytest.mark.skipif(not kernel.IS_SIMULATED, reason="A compiled kernel cannot be patched.")
@pytest.mark.parametrize("formula", ["_adam_change", "_error_of", "_penalized", "_anchored"])
def test_the_self_check_stops_a_kernel_that_is_off_by_a_hundredth(
    spark, counts, tmp_path, monkeypatch, formula
):
    module = steps if formula == "_error_of" else optimizers
    right = getattr(module, formula)
    monkeypatch.setattr(module, formula, lambda first, *others: right(first * 1.01, *others))
    devices._check.cache_clear()
    with pytest.raises(GloveError, match="GPU 0 failed its self-check"):
        glove_spark.train(spark, counts, tmp_path / "m", ON_GPU)
    assert not (tmp_path / "m").exists()


def test_without_the_extra_nothing_is_counted(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    with pytest.raises(GloveError, match=r"pip install '\.\[cuda\]'"):
        glove_spark.run(spark, tmp_path / "not even opened", tmp_path / "r", training=ON_GPU)


def test_without_a_gpu_the_message_says_what_to_install():
    code = "from glove_spark.training import devices; devices._free_bytes(False)"
    environment = UNSIMULATED | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert re.search(
        "GloveError: --device cuda found no usable GPU.*NVIDIA's driver", result.stderr
    )


def test_a_cluster_must_assign_the_gpu():
    with pytest.raises(GloveError, match=r"spark\.task\.resource\.gpu\.amount"):
        devices._free_bytes(must_be_assigned=True)


@pytest.mark.parametrize(
    ("address", "visible", "number"),
    [(None, "", 0), ("2", "", 2), ("3", "1,3", 1), ("MIG-a", "MIG-a", 0)],
)
def test_sparks_address_becomes_cudas_number(address, visible, number):
    assert devices.device_number(address, visible) == number


def test_a_model_that_is_too_large_is_told_the_partitions_that_fit():
    settings, words, pairs, free = TrainSettings(dim=300), 2_000_000, 10**9, 4e9
    with pytest.raises(GloveError, match=r"on a GPU, which has .* --partitions \d+") as refusal:
        devices.require_gpu_memory(make_grid(words, 1, 64), settings, pairs, free)
    partitions = int(re.search(r"--partitions (\d+)", str(refusal.value))[1])
    assert devices.gpu_bytes(make_grid(words, partitions, 64), 300, 1, pairs) < free


def test_the_kernels_compile_for_real_gpus_without_atomics():
    command = [sys.executable, Path(__file__).with_name("compile_ptx.py"), "50", "300"]
    ptx = subprocess.run(
        command, env=UNSIMULATED, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert re.findall(r"\.target (sm_\d+)", ptx) == ["sm_75", "sm_90"] * 2
    assert not re.search(r"\b(atom|red)\.", ptx)
    assert not re.search(r"\b(fma|mul|add|div|sqrt)\S*\.f64", ptx)  # Most GPUs are slow at those.
