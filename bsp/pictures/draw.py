"""From a sketch to a figure of Matplotlib. Lengths are in points, and nothing is collective."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import LogLocator, MaxNLocator

from bsp.kernels.types import Array
from bsp.pictures import layout
from bsp.pictures.sketch import MOST_COLORS, Sketch
from bsp.words import shown

INK, TEXT, FAINT, GREY, MISSING = "#1f5f8b", "#1c2733", "#566573", "#9aa5ae", "#dde1e5"
PALETTE = [
    *("#2b7bba", "#f08a24", "#3aa655", "#d93f3f", "#8e63c4", "#1cb8c4"),
    *("#e573b8", "#b3b82a", "#8c5a44", "#213f7a", "#f2c230", "#0f6b5c"),
]
RAMP = ListedColormap(matplotlib.colormaps["viridis_r"](np.linspace(0.06, 1, 256)))
STYLE = {
    "svg.fonttype": "none",  # so that text stays text, which the viewer sets in any script
    "svg.hashsalt": "bsp",  # or else each file has other ids
    "text.parse_math": False,  # an id may hold dollar signs
}
WIDTH, HEIGHT, MARGIN, LEGEND = 960, 540, 22, 165  # a slide
FEW = 300  # vertices that are kept from overlapping, and edges that get arrows
ALL_LABELS, MOST_LABELS = 80, 16
INWARD = np.array([[1], [-1]])
SIDES = np.array([[0, 1], [1, 0], [-1, 0], [0, -1]])
HALO = withStroke(linewidth=3, foreground="white")
MOST_VECTORS = 20_000  # more discs or lines are one bitmap in an SVG file
SKEWED = 20  # times the median: from such a largest value on, a scale of colours is by logarithms


@contextmanager
def styled() -> Iterator[list[warnings.WarningMessage]]:
    """The same look whatever the user's settings. Yields the warnings, as of missing glyphs."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        yield seen


def places_of(sketch: Sketch, seed: int) -> Array:
    if "x" in sketch.vertices.columns:
        return sketch.vertices.select("x", "y").to_numpy()
    edges = sketch.edges
    strengths = edges["count"].sqrt().to_numpy() if sketch.is_summary else np.ones(edges.height)
    return layout.by_forces(sketch.vertices.height, edges[:, :2].to_numpy(), strengths, seed)


def figure_of(sketch: Sketch, places: Array, title: str | None) -> Figure:
    figure = Figure((WIDTH / 72, HEIGHT / 72), dpi=144)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, HEIGHT))
    panel.set_axis_off()
    panel.text(MARGIN, MARGIN - 6, sketch.caption, size=11, color=FAINT)
    top = HEIGHT - MARGIN - 32 * bool(title)
    if title:
        panel.text(MARGIN, top + 14, shown(title, 80), size=20, weight="bold", color=TEXT)
    if sketch.vertices.height:
        legend = _Legend(panel, top)
        colors, radii = _colors(sketch, legend), _radii(sketch, legend)
        right = WIDTH - MARGIN - LEGEND * (legend.y < top)
        box = np.array([[MARGIN, MARGIN + 14], [right, top]]) + INWARD * 12  # room for labels
        places = _fitted(places, box + INWARD * radii.max())
        if len(places) <= FEW and "x" not in sketch.vertices.columns:
            places = _parted(places, radii, box, 1.5 if sketch.is_summary else 1)
        _edges(panel, sketch, places, radii, colors)
        order = np.argsort(radii if len(places) > FEW else -radii, kind="stable")
        (x, y), areas = places[order].T, (2 * radii[order]) ** 2
        discs = panel.scatter(x, y, areas, c=colors[order], edgecolors="white", zorder=3)
        discs.set(
            linewidth=np.clip((radii[order] - 1) / 5, 0, 0.8), rasterized=len(x) > MOST_VECTORS
        )
        _labels(panel, sketch, places, radii, colors)
    return figure


class _Legend:
    """A column at the right, which is filled from the top."""

    def __init__(self, panel: Axes, top: float) -> None:
        self.panel, self.x, self.y = panel, WIDTH - LEGEND, top

    def heading(self, text: str) -> None:
        self.y -= 26
        self.panel.text(self.x, self.y + 6, shown(text, 20), size=12, weight="bold", color=TEXT)

    def entry(self, text: str, color: str, radius: float = 5, indent: float = 5) -> None:
        self.y -= (height := max(2 * radius + 4, 17))
        x, y = self.x + indent, self.y + height / 2
        self.panel.add_patch(Circle((x, y), radius, color=color, linewidth=0))
        self.panel.text(x + indent + 7, y, text, size=11, va="center_baseline", color=TEXT)

    def ramp(self, scale: Normalize) -> None:
        self.y -= 150
        box = self.x, self.x + 12, self.y + 10, self.y + 142
        shades = np.linspace(0, 1, 65)
        heights = box[2] + shades * (box[3] - box[2])
        self.panel.pcolormesh(box[:2], heights, shades[1:, None], cmap=RAMP, edgecolors="face")
        low, high = map(float, scale.inverse(np.array([0.0, 1.0])))
        ticks = LogLocator(numticks=6) if isinstance(scale, LogNorm) else MaxNLocator(5)
        inner = [x for x in ticks.tick_values(low, high) if x > low and 0.11 < scale(x) < 0.89]
        for value in sorted({low, *inner, high}):
            y = box[2] + float(scale(value)) * (box[3] - box[2])
            self.panel.text(box[1] + 6, y, _number(value), size=11, va="center", color=TEXT)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _colors(sketch: Sketch, legend: _Legend) -> Array:
    if "color" not in sketch.vertices.columns:
        return to_rgba_array([INK] * sketch.vertices.height)
    values = sketch.vertices["color"].to_numpy()
    colors, known = to_rgba_array([MISSING] * len(values)), np.isfinite(values)
    values = values[known]
    if sketch.groups is not None:
        palette = [*PALETTE[:MOST_COLORS], GREY]
        colors[known] = to_rgba_array(palette)[values.astype(int)]
        legend.heading(sketch.names["color"])
        for (name, count), color in zip(sketch.groups, palette, strict=False):
            legend.entry(f"{shown(name, 15)} ({count:,})", color)
    elif len(values):
        low, high = values.min(), values.max()
        is_skewed = low > 0 and high > SKEWED * np.median(values)
        scale = (LogNorm if is_skewed else Normalize)(low, high)
        colors[known] = RAMP(scale(values))
        legend.heading(sketch.names["color"])
        legend.ramp(scale)
    if not known.all():
        legend.entry("no finite value", MISSING)
    return colors


def _radii(sketch: Sketch, legend: _Legend) -> Array:
    """Above a least size, areas grow with the values. The more vertices, the smaller they are."""
    values = sketch.vertices["size"].to_numpy()
    room = np.sqrt(WIDTH * HEIGHT / len(values))  # for each vertex
    least, known = np.clip(room / 12, 0.55, 5), np.isfinite(values)
    if not known.any() or values[known].min() == (high := values[known].max()):
        return np.full(len(values), 1.6 * least)
    low = min(values[known].min(), 0)
    shares = np.where(known, (values - low) / (high - low), 0)
    # Given places crowd more than a layout, and cannot be moved apart.
    fill, cap = (0.12, 14) if "x" in sketch.vertices.columns else (0.16, 30)
    most = np.clip(fill * room / np.sqrt(shares.mean()), 1.8 * least, min(10 + room / 5, cap))

    def radius(share: Array) -> Array:
        return np.sqrt(least**2 + (most**2 - least**2) * share)  # type: ignore[no-any-return]

    legend.heading(sketch.names["size"])
    examples = [np.abs(np.where(known, shares - x, np.inf)).argmin() for x in (1, 0.3, 0.05)]
    for value, share in {values[row]: shares[row] for row in examples}.items():
        legend.entry(_number(value), GREY, float(radius(share)), most)
    return radius(shares)


def _fitted(places: Array, box: Array) -> Array:
    """As large as the box allows, in its middle."""
    low, high = places.min(axis=0), places.max(axis=0)
    scale = ((high - low) / (box[1] - box[0])).max() or 1
    return (places - (low + high) / 2) / scale + box.mean(axis=0)  # type: ignore[no-any-return]


def _parted(places: Array, radii: Array, box: Array, room: float) -> Array:
    """Push discs apart until there is room between them, such as for a summary's long labels."""
    wanted = radii + radii[:, None] + room * min(250 / np.sqrt(len(radii)), 40)
    for _ in range(60):
        apart = places[:, None] - places
        lengths = np.maximum(np.linalg.norm(apart, axis=2), 1e-9)
        places = places + (apart * np.maximum(wanted / lengths - 1, 0)[..., None]).sum(axis=1) / 3
        places = places.clip(box[0] + radii[:, None], box[1] - radii[:, None])
    return places


def _edges(panel: Axes, sketch: Sketch, places: Array, radii: Array, colors: Array) -> None:
    """The more there are, the fainter. One within a group has the group's colour."""
    ends, count = sketch.edges[:, :2].to_numpy(), max(sketch.edges.height, 1)
    shades = to_rgba_array([FAINT] * len(ends)).reshape(-1, 4)
    if sketch.groups is not None:
        is_within = (colors[ends[:, 0]] == colors[ends[:, 1]]).all(axis=1)
        shades[is_within] = colors[ends[is_within, 0]]
    ink = np.linalg.norm(places[ends[:, 0]] - places[ends[:, 1]], axis=1).sum() / (WIDTH * HEIGHT)
    ink = max(ink, 1e-9)
    shades[:, 3] = np.clip(0.2 / np.sqrt(ink), 0.04, 0.55)
    widths = np.full(len(ends), np.clip(0.3 / np.sqrt(ink), 0.3, 1.3))
    is_loop = ends[:, 0] == ends[:, 1]
    if sketch.is_summary:
        counts = sketch.edges["count"].to_numpy()
        shares = np.sqrt(np.minimum(counts / counts.max(initial=1, where=~is_loop), 1))
        widths, shades[:, 3] = 0.6 + 4.5 * shares, 0.3 + 0.25 * shares
    for edge in np.flatnonzero(is_loop) if count <= FEW else ():
        centre = places[ends[edge, 0]] + (radii[ends[edge, 0]] + 2) * np.array([0.7, -0.7])
        panel.add_patch(Circle(tuple(centre), 7, fill=False, ec=shades[edge], lw=widths[edge]))
    ends, shades, widths = ends[~is_loop], shades[~is_loop], widths[~is_loop]
    if not sketch.directed or count > FEW:
        lines = LineCollection(list(places[ends]), colors=shades, linewidths=widths, zorder=1)
        lines.set_rasterized(count > MOST_VECTORS)
        panel.add_collection(lines, autolim=False)
        return
    for (source, target), shade, width in zip(ends, shades, widths, strict=True):
        arrow = FancyArrowPatch(
            *map(tuple, places[[source, target]]),
            arrowstyle="-|>",
            connectionstyle="arc3,rad=0.08",  # so that an edge does not hide its reverse
            shrinkA=radii[source],
            shrinkB=radii[target] + 1,
            mutation_scale=8 + 2 * width,
            linewidth=width,
            color=tuple(shade),
        )
        panel.add_patch(arrow)


def _labels(panel: Axes, sketch: Sketch, places: Array, radii: Array, colors: Array) -> None:
    """The largest vertices first: each within its disc, or else on its least crowded side."""
    is_few = len(places) <= ALL_LABELS
    size, wanted = 12 if len(places) <= 30 else 10.5, ALL_LABELS if is_few else MOST_LABELS
    weight = "normal" if is_few else "bold"
    look = {"size": size, "ha": "center", "va": "center_baseline", "weight": weight}
    rows = np.lexsort([-sketch.vertices["rank"].to_numpy().astype(float), -radii])[: 10 * wanted]
    discs, ends = rows[: ALL_LABELS if is_few else 8], sketch.edges[:, :2].to_numpy()
    taken = np.c_[places[discs], 0.8 * radii[discs], 0.8 * radii[discs]]  # centres and half sides
    for row, label in zip(rows, sketch.vertices["label"].gather(rows).to_list(), strict=True):
        if not (text := shown(label)) or len(taken) == len(discs) + wanted:
            continue
        text += f" ({sketch.vertices['rank'][int(row)]:,})" * sketch.is_summary
        half = np.array([0.34 * size * len(text) + 1, 0.6 * size])
        if is_few and 1.2 * half.max() < radii[row] and "x" not in sketch.vertices.columns:
            ink = TEXT if colors[row, :3] @ [0.3, 0.6, 0.1] > 0.65 else "white"
            panel.text(places[row, 0], places[row, 1], text, look, color=ink, zorder=5)
            continue
        spots = places[row] + SIDES * (half + radii[row] + 1)
        spots = spots.clip(np.add(half, [4, MARGIN + 6]), np.subtract([WIDTH, HEIGHT], half))
        meets = (np.abs(spots[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2)
        # Where every vertex is named, a label may cover a disc, but never another label.
        costs = meets[:, : len(discs)].mean(axis=1) + meets[:, len(discs) :].sum(axis=1)
        if costs.min() < 1 if is_few else not costs.min():
            ways = places[ends[ends[:, ::-1] == row]] - places[row]
            lines = (0.7 * np.linalg.norm(ways, axis=1) < SIDES @ ways.T).sum(axis=1)
            x, y = spots[np.lexsort([lines, costs])[0]]
            taken = np.vstack([taken, [x, y, *half + (0 if is_few else 9)]])  # a crowd needs gaps
            # A halo turns text into outlines, so the text itself is set over it.
            panel.text(x, y, text, look, color="white", path_effects=[HALO], zorder=4)
            panel.text(x, y, text, look, color=TEXT, zorder=5)
