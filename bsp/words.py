"""Phrases that messages share."""

PLURALS = {"vertex": "vertices"}


def counted(count: int, noun: str) -> str:
    """Such as `1 edge` or `1,024 vertices`."""
    return f"{count:,} {noun if count == 1 else PLURALS.get(noun, noun + 's')}"


def sized(size: float) -> str:
    """A number of bytes, such as `1.5 GB`."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return counted(round(size), "byte")


def shown(value: object, width: int = 40) -> str:
    """A value for people. A name from a file must not steer the terminal."""
    if value is None:
        return ""
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else f"{text[: width - 3]}..."
