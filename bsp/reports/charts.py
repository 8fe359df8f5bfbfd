"""The pictures, as SVG elements that Matplotlib draws. Nothing here is collective."""

import functools
import importlib.util
import io
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from bsp.engine.stats import Stats
from bsp.pictures import draw, layout
from bsp.pictures.draw import INK
from bsp.pictures.sketch import Sketch
from bsp.reports.digest import Histogram
from bsp.words import shown

P = ParamSpec("P")
PALE, ACCENT = "#a9c8de", "#d1651a"
SHORT = EngFormatter(sep="")
WIDTH = 10.0  # inches
STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
}


def chart(make: Callable[P, Figure]) -> Callable[P, str]:
    @functools.wraps(make)
    def as_svg(*args: P.args, **kwargs: P.kwargs) -> str:
        with draw.styled(), matplotlib.style.context(STYLE):
            blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            make(*args, **kwargs).savefig(text := io.StringIO(), format="svg", metadata=blank)
        return "<svg" + text.getvalue().partition("<svg")[2]

    return as_svg


def _panels(titles: Sequence[str], across: str, height: float = 2.2) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height))
    panels: list[Axes] = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for panel, title in zip(panels, titles, strict=True):
        panel.set(title=title, xlabel=across)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        panel.yaxis.set_major_formatter(lambda y, _: SHORT(y) if y >= 1 else f"{y:g}")
    return figure, panels


@chart
def phases(seconds: dict[str, float]) -> Figure:
    figure = Figure((WIDTH, 0.5 + 0.26 * len(seconds)))
    panel = figure.subplots()
    bars = panel.barh(list(seconds), list(seconds.values()), color=INK)
    panel.bar_label(bars, [f"{value:,.3f} s" for value in seconds.values()], padding=3)
    panel.invert_yaxis()
    panel.margins(x=0.08)
    return figure


@chart
def supersteps(stats: Stats) -> Figure:
    trace = stats["trace"]
    steps = np.array(trace["superstep"])
    series = {"Frontier: active vertices": np.array(trace["active"][:-1])}
    for title, name in (("Traffic: bytes sent", "bytes_sent"), ("Seconds", "seconds")):
        series[title] = np.diff(trace[name]) / np.diff(steps)
    figure, panels = _panels(list(series), "superstep")
    for panel, values in zip(panels, series.values(), strict=True):
        panel.stairs(values, steps, fill=True, color=INK)
        marks = [checkpoint["superstep"] for checkpoint in stats["checkpoints"]]
        panel.plot(
            marks,
            [1] * len(marks),
            "v",
            color=ACCENT,
            ms=4,
            clip_on=False,
            transform=panel.get_xaxis_transform(),
        )
        panel.set_ylim(0, 1.08 * values.max() or 1)
    return figure


@chart
def balance(series: dict[str, list[float]]) -> Figure:
    figure, panels = _panels(list(series), "rank")
    for panel, values in zip(panels, series.values(), strict=True):
        if len(values) <= 64:
            panel.bar(range(len(values)), values, color=PALE)
        else:
            panel.stairs(values, np.arange(len(values) + 1) - 0.5, fill=True, color=PALE)
        panel.bar([np.argmax(values)], [max(values)], color=INK)
        panel.axhline(float(np.mean(values)), color=ACCENT, linewidth=1)
        panel.set_ylim(0, 1.08 * max(values) or 1)
    return figure


@chart
def distribution(histogram: Histogram) -> Figure:
    figure, (panel,) = _panels([histogram.things.capitalize()], shown(histogram.name), 2.4)
    panel.stairs(histogram.counts, histogram.bounds, fill=True, color=INK)
    if histogram.is_logarithmic:
        panel.set(xscale="log", yscale="log")
        panel.set_ylim(0.6, max(2 * histogram.counts.max(), 12))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(lambda value, _: f"{value:g}")
            axis.set_minor_formatter(NullFormatter())
    else:
        panel.xaxis.set_major_locator(MaxNLocator(8))
        panel.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@chart
def stream(snapshots: Sequence[dict[str, Any]]) -> Figure:
    titles = "Throughput: records a second", "Freshness: age of the results in seconds", "Edges"
    figure, panels = _panels(titles, "snapshot")
    numbers = [snapshot["id"] for snapshot in snapshots]
    for panel, name in zip(panels, ("rate", "age", "edges"), strict=True):
        values = [snapshot[name] for snapshot in snapshots]
        panel.plot(numbers, values, color=INK, marker="." if len(values) < 100 else "")
        panel.set_ylim(0, 1.08 * max(values) or 1)
    return figure


@chart
def summary(sketch: Sketch) -> Figure:
    """Without the library for layouts, the groups stand on a circle."""
    has_layout = importlib.util.find_spec("igraph") is not None
    places = draw.places_of(sketch, 0) if has_layout else layout.circle(sketch.vertices.height)
    return draw.figure_of(sketch, places, None)
