"""The report, in a real browser."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright
from processes import require

from glove_spark import CountSettings, TrainSettings, import_vectors, report, run
from glove_spark.cli.main import main

HOSTILE = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror=hit=1>",
    "<b>a</b>",
    "&lt;",
    "<!--",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser():
    require(
        program := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium on PATH"
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    context, problems = browser.new_context(offline=True), []

    def visit(file):
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == file.as_uri() or problems.append(request))
        page.goto(file.as_uri())
        expect(page.locator("#map .textpoint text").first).to_be_visible()
        return page

    yield visit
    context.close()
    assert not problems


def test_it_shows_a_run_and_finds_neighbours(finished, tmp_path, visit):
    (tmp_path / "q").write_text(": <i>topics</i>\nt0w0 t0w1 t1w0 t1w1\n")
    command = f"report {finished} --out {tmp_path}/r.html --analogies {tmp_path}/q"
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert "--overwrite" in CliRunner().invoke(main, command).stderr
    assert str(tmp_path) not in (tmp_path / "r.html").read_text()
    page = visit(tmp_path / "r.html")
    expect(page.locator("#headline")).to_have_text("60 words in 8 dimensions, from 12,000 tokens")
    expect(page.locator("#cost .point")).to_have_count(15)
    expect(page.locator("#time")).to_contain_text("Counting pairs")
    expect(page.locator("#scores")).to_contain_text("<i>topics</i>")
    expect(page.locator("#settings")).to_contain_text("learning rate")

    width = "document.getElementById('map').layout.xaxis.range.reduce((a, b) => b - a)"
    whole = page.evaluate(width)
    page.locator("#map").hover()
    page.mouse.wheel(0, -300)
    for _ in range(100):
        if page.evaluate(width) >= whole:
            page.wait_for_timeout(50)
    assert page.evaluate(width) < whole

    page.fill("#search", "T3w0")
    expect(page.locator("#neighbors button").first).to_contain_text("t3w")
    page.locator("#neighbors button").first.click()
    expect(page.locator("#neighbors")).to_contain_text("t3w0")
    page.fill("#search", "zebra")
    expect(page.locator("#status")).to_contain_text("Not among")


def test_words_stay_text(tmp_path, visit):
    rows = list(np.random.default_rng(0).normal(size=(len(HOSTILE), 4)))
    pq.write_table(pa.table({"word": HOSTILE, "vector": rows}), tmp_path / "<u>v.parquet")
    report(import_vectors(tmp_path / "<u>v.parquet", tmp_path / "m"), tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    page.fill("#search", HOSTILE[0])
    assert sorted(page.locator("#neighbors button").all_text_contents()) == sorted(HOSTILE[1:])
    page.fill("#search", "")
    assert set(page.locator("#map .textpoint text").all_text_contents()) <= set(HOSTILE)
    assert page.evaluate("window.hit") is None
    expect(page.locator("img, b, u")).to_have_count(0)


def test_it_holds_no_path(spark, topics, finished, tmp_path):
    (secret := tmp_path / "secret-folder").mkdir()
    (secret / "stop").write_text("t0w0")
    (secret / "q").write_text("t0w1 t0w2 t1w0 t1w1")
    spark.read.text(str(topics)).write.format("delta").save(str(secret / "table"))
    training = TrainSettings(epochs=1, init=shutil.copy(finished / "vectors.txt", secret))
    model = run(
        spark, secret / "table", secret / "out", CountSettings(stop_words=secret / "stop"), training
    )
    report(model, tmp_path / "r.html", analogies=[secret / "q"])
    page = (tmp_path / "r.html").read_text()
    assert '"init":"vectors.txt"' in page
    assert "secret-folder" not in page
