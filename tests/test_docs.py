"""The Python examples in the docs run as they stand."""

import re
import sys

import pytest

from tests.processes import ROOT, mpiexec, run

PAGES = [p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in p.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    (tmp_path / "example.py").write_text("\n".join(blocks))
    done = run(*mpiexec(2), sys.executable, "example.py", cwd=tmp_path, timeout=120)
    assert done.returncode == 0, done.stderr
