"""The example that trains a classifier."""

import re
import sys

import pytest

from tests.processes import ROOT, run


@pytest.mark.slow
def test_both_classifiers_learn(tmp_path):
    done = run(sys.executable, ROOT / "examples" / "classify.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    guessed, *learnt = map(int, re.findall(r"(\d+)%", done.stdout))
    assert guessed < 30 and len(learnt) == 2 and min(learnt) > 90
