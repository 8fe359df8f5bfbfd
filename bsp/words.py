"""Phrases that messages share."""

import shlex

PLURALS = {"vertex": "vertices", "community": "communities"}
# The options that stand for a keyword with the value False. Any other is --no-NAME.
OPPOSITES = {"directed": "undirected", "weight": "unweighted", "time_column": "arrival-time"}

in_command = False  # the user typed a command, and wrote no Python


def option(name: str, value: object = None) -> str:
    """A setting as its user would write it: `--format matrix`, or in Python `format='matrix'`."""
    if not in_command:
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--{OPPOSITES.get(name, f'no-{flag}') if value is False else flag}"
    return (
        f"--{flag} {shlex.quote(','.join(map(str, value)) if type(value) is list else str(value))}"
    )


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
    if hasattr(value, "to_list"):  # a cell of a column of lists
        value = f"[{', '.join(shown(x, width) for x in value.to_list()[:width])}]"
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else f"{text[: width - 3]}..."
