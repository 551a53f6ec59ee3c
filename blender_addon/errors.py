"""The add-on's exception type."""


class AddonError(Exception):
    """An expected failure. The panel shows its message, which states the cause and the remedy."""
