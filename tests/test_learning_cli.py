"""Embeddings and walks from the command, and the example that trains a classifier."""

import re
import sys

import pytest

from tests.processes import BSP, ROOT, run


def test_lists_are_read_and_shown(tmp_path):
    (tmp_path / "g.txt").write_text("1 1\n")
    options = "--dimensions", 200, "--iteration-weights", "1,-1"
    done = run(*BSP, "run", "fastrp", "g.txt", *options, cwd=tmp_path)
    assert " 1  [0, 0, 0, 0," in done.stdout, done.stderr


@pytest.mark.slow
def test_both_classifiers_learn(tmp_path):
    done = run(sys.executable, ROOT / "examples" / "classify.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    guessed, *learnt = map(int, re.findall(r"(\d+)%", done.stdout))
    assert guessed < 30 and len(learnt) == 2 and min(learnt) > 90
