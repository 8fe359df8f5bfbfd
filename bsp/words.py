"""Phrases that messages share."""

PLURALS = {"vertex": "vertices"}


def counted(count: int, noun: str) -> str:
    """Such as `1 edge` or `1,024 vertices`."""
    return f"{count:,} {noun if count == 1 else PLURALS.get(noun, noun + 's')}"
