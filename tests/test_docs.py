"""The examples in the docs run as they stand, and the links lead somewhere."""

import re
import shlex
import shutil
import sys
from itertools import groupby

import pytest

from tests.processes import BSP, ROOT, mpiexec, run

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# Imports cost more than the examples do, so these share a process, but for those that start ranks,
# run a user's code or set something for the whole process.
ALONE = re.compile(
    r" -n |\.py\b|^bsp (slurm|doctor|stream)| --(checkpoint|threads|status|cache-dir|timeout)"
)
RUN_COMMANDS = """
import shlex, sys
from bsp import words
from bsp.cli import commands, parser
words.in_command = True
for line in sys.argv[1:]:
    print(line, file=sys.stderr)
    commands.execute(parser.build_parser().parse_args(shlex.split(line)[1:]))
"""
RUN_SCRIPTS = """
import os, runpy, sys
for script in sys.argv[1:]:
    os.chdir(os.path.dirname(script))
    runpy.run_path(script, run_name="__main__")
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def commands(page):
    """Those of bsp that need no other host. tests/hosts and tests/install try the rest."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    ours = (line for line in lines if re.match(r"(mpirun -n \d+ )?bsp ", line))
    return [shlex.split(line, comments=True) for line in ours if "--hosts" not in line]


def samples(folder):
    folder.mkdir(exist_ok=True)
    (folder / "vertex").symlink_to(ROOT / "examples" / "vertex")
    return shutil.copytree(ROOT / "examples" / "data", folder / "data")


@pytest.mark.slow
def test_python(tmp_path):
    """On 2 ranks. A failure's traceback names the page."""
    scripts = []
    for page in (page for page in PAGES if blocks(page, "python")):
        scripts.append(samples(tmp_path / page) / "example.py")
        scripts[-1].write_text("\n".join(blocks(page, "python")))
    done = run(*mpiexec(2), sys.executable, "-c", RUN_SCRIPTS, *scripts, cwd=tmp_path, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, tmp_path):
    printed, folder = "", samples(tmp_path)
    for is_alone, lines in groupby(commands(page), lambda x: bool(ALONE.search(" ".join(x)))):
        shared = [sys.executable, "-P", "-c", RUN_COMMANDS]
        for words in map(small, lines) if is_alone else [[*shared, *map(shlex.join, lines)]]:
            done = run(*words, cwd=folder, timeout=120)
            assert done.returncode == 0, f"{words}: {done.stderr}"
            printed += done.stdout
    for shown in blocks(page, "text") if page == "tutorial.md" else ():
        assert roughly(shown) in roughly(printed)


def small(words):
    """On 2 ranks at most, and a stream only to the end of its feed."""
    words = ["2" if before == "-n" else x for before, x in zip(["", *words], words, strict=False)]
    launcher, words = mpiexec(2) * (words[0] == "mpirun"), words[words.index("bsp") + 1 :]
    words = words[: words.index(">")] if ">" in words else words
    return [*launcher, *BSP, *words, *["--once"] * (words[0] == "stream")]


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
