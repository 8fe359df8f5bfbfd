"""The examples in the docs run as they stand, and the links lead somewhere."""

import re
import shlex
import shutil
import sys

import pytest

from tests.processes import BSP, ROOT, mpiexec, run

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    """Those of bsp that need no other host. tests/hosts and tests/install try the rest."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    ours = (line for line in lines if re.match(r"(mpirun -n \d+ )?bsp ", line))
    return [shlex.split(line, comments=True) for line in ours if "--hosts" not in line]


@pytest.fixture
def samples(tmp_path):
    (tmp_path / "vertex").symlink_to(ROOT / "examples" / "vertex")
    return shutil.copytree(ROOT / "examples" / "data", tmp_path / "data")


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page, samples):
    (samples / "example.py").write_text("\n".join(blocks(page, "python")))
    done = run(*mpiexec(2), sys.executable, "example.py", cwd=samples, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, samples):
    """On 2 ranks at most, and a stream only to the end of its feed."""
    printed = ""
    for words in commands(page):
        words = [
            "2" if before == "-n" else x for before, x in zip(["", *words], words, strict=False)
        ]
        launcher, words = mpiexec(2) * (words[0] == "mpirun"), words[words.index("bsp") + 1 :]
        words = words[: words.index(">")] if ">" in words else words
        done = run(*launcher, *BSP, *words, *["--once"] * (words[0] == "stream"), cwd=samples)
        assert done.returncode == 0, f"{words}: {done.stderr}"
        printed += done.stdout
    for shown in blocks(page, "text") if page == "tutorial.md" else ():
        assert roughly(shown) in roughly(printed)


def roughly(text):
    """Without alignment, and with 5 decimals."""
    return " ".join(re.sub(r"(\.\d{5})\d+", r"\1", text).split())


def test_links():
    for page in PAGES.values():
        for target, anchor in re.findall(
            r"\]\(([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text())
        ):
            if "://" in target:
                continue
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else [""]
            slugs = [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings
            ]
            assert anchor in slugs, f"{page.name}: {target}#{anchor}"
