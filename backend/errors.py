"""Exceptions whose message can be shown to the user."""


class SurfdError(Exception):
    """An error that the caller can correct. The message is one line that names the cause and any remedy."""


class UnsoundError(SurfdError):
    """A field produced no valid mesh. Another latent may produce one."""


def summarize_error(error: BaseException) -> str:
    """Return the first line of `error`'s message, or its type name if the message is empty."""
    return str(error).strip().partition("\n")[0].rstrip(".:") or type(error).__name__
