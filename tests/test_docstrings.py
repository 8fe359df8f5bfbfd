"""The reference is made from the docstrings, so their examples must run as they stand."""

import doctest
import importlib
import re
from functools import partial
from itertools import chain

import numpy as np
import polars as pl
import pytest

import bsp
from tests.processes import ROOT

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
WITH_EXAMPLES = [
    "bsp." + ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("bsp.")
    for folder in ("algorithms", "bsp", "kernels", "partition")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if re.search(r"(?m)^ *>>> ", path.read_text())
]
# These start ranks, or load a heavy library.
SLOW = ("api.testing", "api.streams", "api.notebook", "drawing", "pictures", "reports")


def marked(name):
    return pytest.param(name, marks=[pytest.mark.slow] * any(part in name for part in SLOW))


@pytest.mark.parametrize("name", [marked(name) for name in WITH_EXAMPLES])
def test_examples(name, tmp_path, monkeypatch):
    """Each docstring has a folder of its own."""
    module = importlib.import_module(name.removesuffix(".__init__"))
    runner, failures = doctest.DocTestRunner(optionflags=FLAGS, verbose=False), []
    find = partial(doctest.DocTestFinder().find, globs={"bsp": bsp, "np": np, "pl": pl})
    # The finder passes over the classes that give their module as `bsp`, for the sake of pickles.
    renamed = [x for x in vars(module).values() if isinstance(x, type) and x.__module__ == "bsp"]
    for test in chain.from_iterable(map(find, [module, *renamed])):
        if test.examples:
            (tmp_path / test.name).mkdir()
            monkeypatch.chdir(tmp_path / test.name)
            runner.run(test, out=failures.append)
    assert runner.tries, "no example was found in a docstring"
    if failures:
        pytest.fail("".join(failures), pytrace=False)
