"""How many pairs a corpus will have, before it is counted."""

from glove_spark.settings import CountSettings


def expected_pairs(tokens: int, words: int, settings: CountSettings) -> int:
    """Guess the non-zero cells, from a power law fitted to samples of English Wikipedia."""
    visits = tokens * settings.window * (2 if settings.context == "symmetric" else 1)
    unbounded = min(visits, 11.5 * visits**0.78)
    return max(1, round(1 / (1 / unbounded + 1 / words**2)))
