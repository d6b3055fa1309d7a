"""The one error that users are meant to see."""


class GloveError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""
