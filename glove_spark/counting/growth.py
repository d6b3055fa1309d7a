"""How many pairs a corpus will have, before it is counted."""

from glove_spark.settings import CountSettings

COUNTING_BYTES = 1 << 30
"""A counting task at its largest, whatever the corpus."""

TOKENS_A_SHUFFLE = 24_000_000
"""What a counting task sums before a shuffle. More saves traffic, and costs 8 bytes each."""


def visits(tokens: int, settings: CountSettings) -> int:
    """Count the meetings of a token and a context."""
    return tokens * settings.window * (1 if settings.context in ("left", "right") else 2)


def expected_pairs(tokens: int, words: int, settings: CountSettings) -> int:
    """Guess the non-zero cells: a power law that fits Wikipedia, bent to stay below words^2."""
    meetings = max(1, visits(tokens, settings))
    return max(1, round(1 / (1 / min(meetings, 11.5 * meetings**0.78) + 1 / words**2)))
