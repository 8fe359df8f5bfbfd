"""`--report`, as a browser shows it."""

import json
import os
import shutil
from html.parser import HTMLParser

import matplotlib.image
import numpy as np
import polars as pl
import pytest

import bsp
from tests.counting import expected, lay_out
from tests.kills import ranks_of, wait_for
from tests.processes import BSP, run, started

MARKUP = [
    "<script>document.title='x'</script>",
    "</text></svg><img src=x onerror=f()>",
    "--><b>$\\alpha$ &amp; 東京",
]
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND", *["--no-sandbox"] * (os.geteuid() == 0)]
INK = np.array([0x1F, 0x5F, 0x8B]) / 255


class Page(HTMLParser):
    """The texts of a document, by the elements that hold them."""

    def __init__(self, html):
        super().__init__()
        self.texts, self.attributes = {}, []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.open = self.texts.setdefault(tag, [])
        self.attributes += attributes

    def handle_data(self, text):
        if text.strip():
            self.open.append(text.strip())


@pytest.fixture
def browse(tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium")

    def page(name):
        command = [browser, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        shot = ["--window-size=1000,1400", f"--screenshot={tmp_path / 'shot.png'}"]
        shown = Page(run(*command, *shot, (tmp_path / name).as_uri()).stdout)
        pixels = matplotlib.image.imread(tmp_path / "shot.png")[..., :3]
        assert np.isclose(pixels, INK, atol=0.02).all(axis=2).sum() > 1000, "nothing is drawn"
        assert not shown.texts.keys() & {"script", "img", "b", "link"}
        assert all(y.startswith("#") for x, y in shown.attributes if x.endswith(("href", "src")))
        return shown.texts

    return page


@pytest.mark.slow
def test_a_job_that_was_restarted(tmp_path, browse):
    (lay_out(tmp_path) / "hold").touch()
    job = ["run", "count.py", "ring.txt", "--checkpoint", "ck", "--checkpoint-every", 2]
    with started(*BSP, *job, "-n", 2, "--report", "run.html", cwd=tmp_path) as supervisor:
        wait_for((tmp_path / "reached").exists)
        ranks_of(supervisor)[1].kill()
        (tmp_path / "hold").unlink()
        errors = supervisor.communicate(timeout=60)[1]
    assert supervisor.returncode == 0, errors
    texts = browse("run.html")
    assert texts["h2"] == [
        "Results",
        "The run",
        "Time by phase",
        "Frontier and traffic by superstep",
        "Balance among ranks",
        "Checkpoints and restarts",
    ]
    notes = " ".join(texts["p"])
    assert "2 checkpoints and 1 restart. Resumed from superstep 4" in notes
    assert "Restart 1: a rank died" in notes
    assert texts["td"][:6] == expected().replace(",", " ").split()[2:]


def test_markup_stays_text_in_a_summary(tmp_path, browse):
    pl.DataFrame({"source": MARKUP, "target": MARKUP[::-1]}).write_csv(tmp_path / "e.csv")
    pl.DataFrame({"id": MARKUP, MARKUP[0]: MARKUP}).write_csv(tmp_path / "v.csv")
    job = ["summarize", "e.csv", "--vertices", "v.csv", "--by", 2, "--report", "run.html", "-q"]
    done = run(*BSP, *job, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    texts = browse("run.html")
    assert (texts["title"], texts["h2"][0]) == (["bsp: summarize"], "Summary graph")
    assert set(MARKUP) <= set(texts["td"]) and MARKUP[0] in texts["th"]
    assert {f"{name} (1)" for name in MARKUP} <= set(texts["text"])


def test_a_stream(tmp_path, browse):
    (tmp_path / "feed.txt").write_text("".join(f"{n} {n % 7}\n" for n in range(60)))
    job = [
        "stream",
        "feed.txt",
        "--store",
        "s",
        "--once",
        "--snapshot-every",
        20,
        "--run",
        "tunkrank",
    ]
    done = run(*BSP, *job, "--report", "run.html", "--stats", "s.json", "-o", "o.csv", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Throughput: records a second" in browse("run.html")["text"]
    for snapshot in json.loads((tmp_path / "s.json").read_text())["snapshots"]:
        assert snapshot["age"] > snapshot["seconds"]["commit"] + snapshot["seconds"]["write"]
        assert 0 < snapshot["rate"] < 20 / snapshot["seconds"]["commit"]


def test_whatever_python_makes(tmp_path):
    graph = bsp.generate("social", 7)
    snapshot = next(bsp.stream([(1, 2)], store=tmp_path / "store"))
    for subject, heading in [
        (graph, "Results"),
        (bsp.algorithms.bfs(graph, 0), "Frontier and traffic by superstep"),
        (bsp.algorithms.pagerank(bsp.from_edges([])), "Results"),
        (graph.collect_edges(), "Results"),
        (graph.match("(a {id: 0})--(b)"), "Results"),
        (graph.cube("community"), "Summary graph"),
        (bsp.cube({"year": [1, 1, 2]}, "year"), "Summary graph"),
        (bsp.from_edges([]).summarize(), "Results"),
        (snapshot, "Throughput and freshness"),
    ]:
        bsp.report(subject, tmp_path / "run.html")
        assert heading in Page((tmp_path / "run.html").read_text()).texts["h2"]
    with pytest.raises(bsp.InputError, match="a folder has that name"):
        bsp.report(graph, tmp_path)
