import numpy as np
import plain
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glove_spark import CountSettings
from glove_spark.kernels import windows
from glove_spark.kernels.stream import BREAK, id_stream, keep_chances, look_up, segments
from glove_spark.kernels.word_table import WordTable

WORDS = 5000
"""Enough for both levels of the accumulator's bits."""

IDS = st.integers(0, 5) | st.integers(0, WORDS - 1)
SETTINGS = st.builds(
    CountSettings,
    window=st.integers(1, 18),
    context=st.sampled_from(["symmetric", "left", "right"]),
    weighting=st.sampled_from(["harmonic", "flat"]),
)


def fast(chunks, settings, blocks, top_frequency=1000, segment=1000):
    window = windows.make_window(settings, top_frequency)
    parts = {}
    streams = (np.int32([i for ids in documents for i in [*ids, BREAK]]) for documents in chunks)
    for stream in segments(streams, segment, settings.window):
        for block, part in windows.sum_windows(stream, window, WORDS, blocks):
            assert np.all(part.words % blocks == block)
            parts.setdefault(block, []).append(part)
    compact = (rows for block in parts.values() for rows in windows.sum_packed(block, WORDS))
    cells = plain.cells_of(compact, window.triangular)
    return {cell: units / window.unit for cell, units in cells.items()}


@given(
    st.lists(st.lists(st.lists(IDS, max_size=30), max_size=3)),
    SETTINGS,
    st.integers(1, 5),
    st.integers(1, 60),
)
def test_equals_exact_fractions_however_the_work_is_divided(chunks, settings, blocks, segment):
    documents = [document for chunk in chunks for document in chunk]
    assert fast(chunks, settings, blocks, segment=segment) == plain.cooccurrences(
        documents, range(WORDS), settings
    )


def test_a_full_buffer_loses_nothing(monkeypatch):
    monkeypatch.setattr(windows, "_CELLS_AT_ONCE", 7)
    documents = [np.random.default_rng(0).integers(200, size=500).tolist()]
    expected = plain.cooccurrences(documents, range(WORDS), CountSettings())
    assert fast([documents], CountSettings(), 2) == expected


@pytest.mark.parametrize(("window", "top_frequency"), [(100, 10**6), (40, 5 * 10**10)])
def test_wide_windows_round_a_little_and_cannot_overflow(window, top_frequency):
    settings = CountSettings(window=window)
    assert 2 * top_frequency * int(windows.make_window(settings, top_frequency).left.sum()) < 2**63
    documents = [list(range(120))]
    expected = plain.cooccurrences(documents, range(WORDS), settings)
    assert fast([documents], settings, 1, top_frequency) == pytest.approx(expected, rel=1e-4)


def stream_of(documents, chances, seed=0):
    tokens = pa.array(documents, pa.large_list(pa.large_string()))
    ids, lengths = look_up(tokens, WordTable(pa.array(["a", "b"])))
    (stream,) = id_stream([(ids, lengths, False)], np.array(chances), seed)
    return stream.tolist()


def test_unknown_words_are_dropped_before_distances_are_measured():
    assert stream_of([["b", "?", "a"], [], ["a"]], [1.0, 1.0]) == [
        1,
        0,
        BREAK,
        BREAK,
        0,
        BREAK,
    ]


def test_subsampling_keeps_the_stated_share():
    chances = keep_chances(np.array([9900, 100]), 0.01)
    assert chances == pytest.approx([(0.01 / 0.99) ** 0.5, 1])
    documents = [["a"] * 99_000 + ["b"] * 1000]
    stream = stream_of(documents, chances)
    assert stream.count(0) == pytest.approx(99_000 * chances[0], rel=0.03)
    assert stream.count(1) == 1000
    assert stream == stream_of(documents, chances)
    assert stream != stream_of(documents, chances, seed=1)


def test_subsampling_is_the_same_for_a_document_in_pieces():
    ids, chances = np.random.default_rng(0).integers(-1, 2, 5000), np.array([0.3, 0.6])
    chunks = [(ids[:2000], np.array([2000]), True), (ids[2000:], np.array([3000]), False)]
    (whole,) = id_stream([(ids, np.array([5000]), False)], chances, 0)
    np.testing.assert_equal(np.concatenate(list(id_stream(chunks, chances, 0))), whole)
