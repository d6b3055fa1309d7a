"""The commands, inside this process and its Spark session."""

import json
import shlex

import pytest
from click.testing import CliRunner

from glove_spark.cli.display import Bars
from glove_spark.cli.main import main


@pytest.fixture
def call(spark, tmp_path, monkeypatch, topics, finished):
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        arguments = shlex.split(line.format(topics=topics, run=finished))
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return invoke


def test_count_then_train_equals_run(call):
    counted = call("count {topics} --out counts")
    trained = call("train counts --out model --dim 8")
    assert counted.stdout == trained.stdout == ""
    assert "12,000 tokens" in counted.stderr
    assert "epoch 15/15, cost " in trained.stderr
    assert "s/epoch, 00:00 left" in trained.stderr
    assert call("neighbors model t0w0").stdout == call("neighbors {run} t0w0").stdout != ""


def test_flags_reach_the_stored_settings(call):
    result = call("run {topics} --out o --window 2 --context left --dim 3 --seed 5 --quiet")
    assert (result.exit_code, result.output) == (0, "")
    facts = json.loads(call("info o --json").stdout)
    assert facts["settings"].items() >= {"dim": 3, "seed": 5}.items()
    assert facts["counts"]["settings"].items() >= {"window": 2, "context": "left"}.items()
    assert "tokens: 12,000" in call("info o").stdout


def test_evaluate(call, tmp_path):
    # For a : b :: c, 3CosAdd answers d and 3CosMul e. In the second file, those two are swapped.
    rows = "a 1 0 0\nb 0 1 0\nc 0 0 1\n{} -1 1 1\n{} -1 0.1 0\n"
    (tmp_path / "one").write_text(rows.format("d", "e"))
    (tmp_path / "two").write_text(rows.format("e", "d"))
    (tmp_path / "q").write_text(": topics\na b c d\na b c d\na b c e\n: gram\na b c e\nw x y z\n")
    (tmp_path / "s").write_text("b d 9\nb e 1\n")
    lines = call("evaluate one two --analogies q --similarity s").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[1:]] == [
        "q 3CosAdd 3CosMul 3CosAdd 3CosMul",
        "topics 66.7% 33.3% 33.3% 66.7%",
        "gram 0.0% 100.0% 100.0% 0.0%",
        "semantic 66.7% 33.3% 33.3% 66.7%",
        "syntactic 0.0% 100.0% 100.0% 0.0%",
        "total 50.0% 50.0% 50.0% 50.0%",
        "coverage 80.0% of 5 80.0% of 5",
        "s",
        "Spearman 1.000 -1.000",
        "coverage 100.0% of 2 100.0% of 2",
    ]
    scores = json.loads(call("evaluate one --similarity s --json").stdout)
    assert scores["similarity"][0]["spearman"] == pytest.approx(1)


def test_queries_are_folded_like_the_corpus(call):
    assert call("neighbors {run} T3W0 --top 1").stdout.startswith("T3W0: t3w")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run nowhere.txt --out o", "nowhere.txt does not exist"),
        ("run {topics} --out o --window 0", "--window must be a whole number of at least 1"),
        ("run {topics} --out o --conf x", "KEY=VALUE"),
        ("run {topics} --out {run}", "--overwrite"),
        ("run {topics} --out {topics}", "Choose another --out"),
        ("count {topics} --out {topics}/below", "Not a directory"),
        ("count {topics} --out o --min-count 9999", "Lower --min-count"),
        ("count nosuch://host/a.txt --out o", "nosuch"),
        ("train nowhere --out o", "does not exist"),
        ("train {run}/model --out o", "holds a model"),
        ("train {run} --out o --dim 8 --learning-rate 500", "Use a --learning-rate lower"),
        ("train {run} --out {run}", "is the folder of a run"),
        ("count ~nobody-here.txt --out o", "does not exist"),
        ("count viewfs://unmounted/a.txt --out o", "unmounted"),
        ("info .", "no finished"),
        ("evaluate {run}", "--analogies or --similarity"),
        ("evaluate {run} --analogies nowhere", "does not exist"),
        ("neighbors {run} zebra", "'zebra' is not among"),
    ],
)
def test_mistakes_end_in_a_short_message(call, tmp_path, line, message):
    result = call(line)
    assert result.exit_code != 0
    assert message in result.stderr
    assert len(result.stderr[result.stderr.index("Error") :].splitlines()) <= 3
    assert not list(tmp_path.iterdir())


def test_bars_show_the_stage_cost_rate_and_time_left(capsys):
    bars = Bars()
    with bars.stage("Training", "epoch"):
        bars.advance(3, 15, "cost 0.5")
        shown = capsys.readouterr().err.split("\r")[-1]
    for part in ("Training", "3/15", "<00:0", "epoch/s", "cost 0.5"):
        assert part in shown
