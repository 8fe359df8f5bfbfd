"""The command's options. Imports nothing heavy, except to print `bsp run --help`."""

import argparse
import contextlib
import copy
import re
from collections.abc import Callable
from typing import Any, NoReturn

from bsp import __version__, names
from bsp.cli.options.input import add_input
from bsp.cli.options.job import CACHE, add_job, add_ranks
from bsp.cli.options.stream import snapshots, stream
from bsp.words import option

RESULT_OUTPUT = (
    "by extension: .csv, .tsv, .parquet, .txt (Graphalytics); DIR/ for parts; - for CSV on "
    "standard output. Left out: a short table"
)
GRAPH_OUTPUT = (
    "by extension: .csv, .tsv, .parquet, .txt, .e; DIR/ for parts; - for CSV on standard output; "
    "NAME.graphml; NAME.gexf; NAME.gradoop for Gradoop's CSV; NAME.bsp for a saved graph"
)
CUBE_USES = """bsp cube routes.csv --vertices airports.csv --by country,runways -o cube/
bsp cube sales.csv --by model,year --agg sum:sales -o cube/     a plain table
bsp cube cube/ --by year --where "model <> 'Ford'"              a query
bsp cube cube/ more.csv -o cube/                                add data
bsp cube north/ south/ -o cube/                                 merge"""
WEIGHTLESS = (" summarize", " cube", " match")
SBATCH_OPTIONS = ("time", "nodes", "partition", "account", "mem", "job-name", "cpus-per-task")


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
        if found := re.match(r"argument COMMAND: invalid choice: '([\w-]+)'", message):
            instead = names.call_for(found[1])
            message = f"no command {found[1]!r}. Use {instead}" if instead else message
        self.exit(2, f"bsp: error: {message}. See `{self.prog} --help`\n")

    def format_help(self) -> str:
        if self.prog.endswith(" run"):
            from bsp.cli.parameters import describe_algorithms

            self.epilog = describe_algorithms()
        return super().format_help()


class CommandParser(Parser):
    """Lets inputs stand between options, which argparse alone refuses."""

    is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.is_parsing:
            return super().parse_known_args(args, namespace)
        self.is_parsing = True
        options, unknown = self.parse_known_intermixed_args(args, copy.copy(namespace))
        if unknown and "param" in options and self.prog.endswith(" run"):
            self._add_parameters()
            options, unknown = self.parse_known_intermixed_args(args, namespace)
        if unknown:
            hint = "; an algorithm's parameters go as --param NAME=VALUE" * ("param" in options)
            is_run = self.prog.endswith(" run")
            if is_run and (meant := names.meant(unknown[0].lstrip("-"), names.PARAMETERS)):
                hint = f"; perhaps use {option(meant)}"
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        if self.prog.endswith(WEIGHTLESS) and options.weight and not options.simple:
            self.error("this command names its own columns, and uses --weight only with --simple")
        return options, unknown

    def _add_parameters(self) -> None:
        """`--damping 0.9` is `--param damping=0.9`. Reading the signatures takes heavy imports."""
        from bsp.cli.parameters import option_names

        for name, is_flag in option_names().items():
            how: dict[str, Any] = {"action": "append", "type": f"{name}={{}}".format}
            how = {"action": "append_const", "const": f"{name}=true"} if is_flag else how
            with contextlib.suppress(argparse.ArgumentError):  # it has its option already
                self.add_argument(f"--{name.replace('_', '-')}", dest="param", **how)


def build_parser() -> Parser:
    parser = Parser(prog="bsp", description="Graph analytics over MPI ranks.")
    parser.add_argument("--version", action="version", version=f"bsp {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=CommandParser
    )

    for describe in COMMANDS:
        summary = describe.__doc__ or ""
        name = describe.__name__.lstrip("_")
        describe(commands.add_parser(name, help=summary, description=summary))
    return parser


def _run(parser: Parser) -> None:
    """Run an algorithm."""
    parser.add_argument(
        "algorithm", metavar="ALGORITHM", help="one listed below; several, as A,B; or FILE.py:CLASS"
    )
    add_job(parser, RESULT_OUTPUT)
    add = parser.add_argument_group("algorithm").add_argument
    add("--source", action="append", metavar="ID", help="start vertex, or COLUMN=VALUE; repeats")
    add(
        "--target",
        action="append",
        dest="param",
        type="target={}".format,
        metavar="ID",
        default=[],
        help="for bellman-ford: give only the route to it, as its stops",
    )
    add("--iterations", metavar="N", help="run exactly N rounds; with --tolerance, at most N")
    add("--max-iterations", metavar="N", help="stop unconverged after N supersteps")
    add("--tolerance", metavar="X", help="stop once a round changes the result by at most X")
    add("--labels", metavar="COL", help="a vertex column of labels, to start from or to score")
    add(
        "--pairs",
        metavar="FILE",
        help="for landmarks and similarity: the pairs of ids to ask about",
    )
    add("--seed", metavar="N", help="of the algorithm's random choices")
    add(
        "--param",
        action="append",
        default=[],
        metavar="K=V",
        help="any parameter; ALGORITHM.K=V for one of several; repeats",
    )
    add("--keep", action="append", metavar="COL,...", help="vertex properties to add to the result")
    add = parser.add_argument_group("a subclass of bsp.Vertex").add_argument
    add("--interpret", action="store_true", help="run a typed class as plain Python, to debug it")
    add("--cache-dir", metavar="DIR", help=CACHE)
    add("--graph-output", metavar="PATH", help="also write the graph as the class left it")
    add_input(parser)


def _launch(parser: Parser) -> None:
    """Run a Python script on every rank."""
    parser.is_parsing = True  # type: ignore[attr-defined]  # what follows the script is its own
    add_ranks(parser, checkpoints=True)
    parser.add_argument("--cache-dir", metavar="DIR", help=CACHE)
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")


def _plot(parser: Parser) -> None:
    """Draw a graph, or a sample of a large one."""
    parser.epilog = "BY is a vertex column, or an algorithm such as louvain, pagerank or degree."
    add_job(parser, "a .png or .svg file", needs_output=True)
    group = parser.add_argument_group("picture")
    add, labels = group.add_argument, group.add_mutually_exclusive_group()
    add("--color", metavar="BY", help="a colour for each group, or a scale for numbers")
    add("--size", metavar="BY", help="the areas of the vertices; default: degree")
    labels.add_argument("--label", metavar="BY", help="to name the largest vertices; default: id")
    labels.add_argument("--no-label", action="store_true", help="name no vertex")
    add("--position", metavar="X,Y", help="two vertex columns, in place of a layout")
    add("--communities", action="store_true", help="a disc for each group of --color, or louvain")
    add("--max-vertices", type=int, metavar="N", help="draw a sample of a larger graph")
    add("--title", metavar="TEXT", help="a heading")
    add("--seed", type=int, default=0, metavar="N", help="of the layout; default: 0")
    add_input(parser)


def _summarize(parser: Parser) -> None:
    """Group vertices and edges into a summary graph."""
    add_job(parser, "a folder for vertices.csv and edges.csv. Left out: two short tables")
    add = parser.add_argument_group("grouping").add_argument
    add("--by", action="append", metavar="COL,...", help="vertex columns to group by")
    add("--edges-by", action="append", metavar="COL,...", help="edge columns to group by")
    _add_aggregates(add)
    add_input(parser)


def _cube(parser: Parser) -> None:
    """Make, grow, merge or query a cube of a graph or of a plain table."""
    parser.epilog = CUBE_USES
    add_job(parser, "a folder for the cube, or for a query's summary; a .csv or .parquet of cells")
    add = parser.add_argument_group("making").add_argument
    add(
        "--by", action="append", metavar="COL,...", help="the dimensions; in a query, those to keep"
    )
    add("--cuboid", action="append", metavar="COL,...", help="one to compute; default: all")
    _add_aggregates(add)
    add("--counted", metavar="EXPR", help="the vertices that no other cube has: true, false or SQL")
    add = parser.add_argument_group("queries, where --where dices").add_argument
    add(
        "--slice", action="append", metavar="COL=VALUE", help="keep one value; COL= keeps the nulls"
    )
    add("--crossboid", metavar="COL,...:COL,...", help="edges by other dimensions at each end")
    add_input(parser)


def _match(parser: Parser) -> None:
    """Answer a query in the syntax of Cypher, or find a pattern."""
    parser.add_argument("pattern", metavar="QUERY", help="such as '(a:Person)-[:knows]->(b)'")
    add_job(parser, "a table, as for `run`; NAME.bsp or NAME.gradoop for a graph a match")
    add = parser.add_argument_group("matching").add_argument
    add("--param", action="append", default=[], metavar="K=V", help="the value of $K; repeats")
    add("--count", action="store_true", help="only count the matches")
    add("--explain", action="store_true", help="show the plan, and do not run it")
    add("--distinct-vertices", action="store_true", help="no vertex may be bound twice")
    add("--repeat-edges", action="store_true", help="an edge may be bound twice")
    add("--keep", action="append", metavar="VAR.COL,...", help="properties to add to the ids")
    add_input(parser)


def _info(parser: Parser) -> None:
    """Count what a graph holds, show how it would lie on some ranks, and advise a layout."""
    add_job(parser, None)
    parser.add_argument(
        "--ranks",
        dest="planned_ranks",
        type=int,
        metavar="N",
        help="show the balance, cut and memory on so many ranks; default: this job's",
    )
    _add_host(parser, "this host's")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_input(parser)


def _graph_output(parser: Parser) -> None:
    add_job(parser, GRAPH_OUTPUT, needs_output=True)
    parser.add_argument(
        "--no-indexes", action="store_true", help="make NAME.bsp small; each job builds its own"
    )


def _convert(parser: Parser) -> None:
    """Write a graph in another format, or save it to reopen fast."""
    _graph_output(parser)
    add_input(parser)


def _generate(parser: Parser) -> None:
    """Make a synthetic undirected graph."""
    add = parser.add_argument
    add("shape", choices=("kron", "social", "road"), help="Kronecker, communities of 64, or a grid")
    add("--scale", type=int, required=True, metavar="S", help="up to 2^S vertices")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--unweighted", action="store_true", help="leave out the weights, 1 to 255")
    add("--no-shuffle", action="store_true", help="number the vertices as they were laid out")
    _graph_output(parser)


def _doctor(parser: Parser) -> None:
    """Report the MPI library, launcher, hosts and threads, and test them."""
    add_ranks(parser, checkpoints=False)


def _slurm(parser: Parser) -> None:
    """Print a batch script for a command."""
    parser.is_parsing = True  # type: ignore[attr-defined]
    parser.epilog = "A command with --checkpoint gets the script that requeues itself."
    add = parser.add_argument
    add("-n", "--ntasks", type=int, metavar="RANKS", help="default: the command's own -n, else 4")
    for name in SBATCH_OPTIONS:
        add(f"--{name}", help=f"sbatch's --{name}")
    add("--threads", type=int, metavar="N", help="for each rank, and as many cores")
    add("--sweep", metavar="A,B,...", help="a job array, with each value in place of {}")
    add("--advise", action="store_true", help="choose the nodes, ranks, threads and memory")
    add("--size", metavar="VERTICES,EDGES", help="to advise without reading the graph")
    _add_host(parser, "from sinfo")
    add("words", nargs=argparse.REMAINDER, metavar="COMMAND...", help="such as: run tunkrank ...")


COMMANDS = (
    _run,
    _launch,
    _plot,
    _summarize,
    _cube,
    _match,
    stream,
    snapshots,
    _info,
    _convert,
    _generate,
    _doctor,
    _slurm,
)


def _add_host(parser: Parser, default: str) -> None:
    add, use = parser.add_argument, f"of each host, for the advised layout; default: {default}"
    add("--host-cores", type=int, metavar="N", help=use)
    add("--host-memory", metavar="SIZE", help=f"such as 256G, {use}")


def _add_aggregates(add: Callable[..., object]) -> None:
    add(
        "--vertex-agg", "--agg", action="append", metavar="F:COL", help="count, sum, min, max, mean"
    )
    add("--edge-agg", action="append", metavar="F:COL", help="the same for edges")
