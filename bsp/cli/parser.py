"""The command's options. Imports nothing heavy, except to print `bsp run --help`."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from bsp import __version__
from bsp.io.format_names import FORMATS

RESULT_OUTPUT = (
    "by extension: .csv, .tsv, .parquet, .txt (Graphalytics); DIR/ for parts; - for CSV on "
    "standard output. Left out: a short table"
)
GRAPH_OUTPUT = (
    "by extension: .csv, .tsv, .parquet, .txt, .e; DIR/ for parts; - for CSV on standard output; "
    "NAME.graphml; NAME.gradoop for Gradoop's CSV; NAME.bsp for a saved graph"
)
CUBE_USES = """bsp cube routes.csv --vertices airports.csv --by country,runways -o cube/
bsp cube sales.csv --by model,year --agg sum:sales -o cube/     a plain table
bsp cube cube/ --by year --where "model <> 'Ford'"              a query
bsp cube cube/ more.csv -o cube/                                add data
bsp cube north/ south/ -o cube/                                 merge"""
STREAM_ALGORITHMS = (
    "tunkrank, bellman-ford, landmarks, components, label-propagation or FILE.py:CLASS; repeats"
)
CACHE = "for compiled classes; default: $BSP_CACHE_DIR, else ~/.cache/bsp"
SBATCH_OPTIONS = ("time", "nodes", "partition", "account", "mem", "job-name")


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings
        )

    def error(self, message: str) -> NoReturn:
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
        options, unknown = self.parse_known_intermixed_args(args, namespace)
        if unknown:
            hint = "; an algorithm's parameters go as --param NAME=VALUE" * ("param" in options)
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return options, unknown


def build_parser() -> Parser:
    parser = Parser(prog="bsp", description="Graph analytics over MPI ranks.")
    parser.add_argument("--version", action="version", version=f"bsp {__version__}")
    commands = parser.add_subparsers(
        dest="command", required=True, metavar="COMMAND", parser_class=CommandParser
    )

    for describe in COMMANDS:
        summary = describe.__doc__ or ""
        describe(commands.add_parser(describe.__name__[1:], help=summary, description=summary))
    return parser


def _run(parser: Parser) -> None:
    """Run an algorithm, with one row of result a vertex."""
    parser.add_argument("algorithm", metavar="ALGORITHM", help="one listed below, or FILE.py:CLASS")
    _add_job(parser, RESULT_OUTPUT)
    add = parser.add_argument_group("algorithm").add_argument
    add("--source", action="append", metavar="ID", help="start vertex, or COLUMN=VALUE; repeats")
    add("--iterations", metavar="N", help="run exactly N rounds; with --tolerance, at most N")
    add("--max-iterations", metavar="N", help="stop unconverged after N supersteps")
    add("--tolerance", metavar="X", help="stop once a round changes the result by at most X")
    add("--labels", metavar="COL", help="a vertex column of starting labels")
    add("--pairs", metavar="FILE", help="for landmarks: pairs of ids whose distances to estimate")
    add("--seed", metavar="N", help="of the algorithm's random choices")
    add("--param", action="append", default=[], metavar="K=V", help="any parameter; repeats")
    add("--keep", action="append", metavar="COL,...", help="vertex properties to add to the result")
    add = parser.add_argument_group("a subclass of bsp.Vertex").add_argument
    add("--interpret", action="store_true", help="run a typed class as plain Python, to debug it")
    add("--cache-dir", metavar="DIR", help=CACHE)
    add("--graph-output", metavar="PATH", help="also write the graph as the class left it")
    _add_input(parser)


def _launch(parser: Parser) -> None:
    """Run a Python script on every rank."""
    parser.is_parsing = True  # type: ignore[attr-defined]  # what follows the script is its own
    _add_ranks(parser, checkpoints=True)
    parser.add_argument("--cache-dir", metavar="DIR", help=CACHE)
    parser.add_argument("script", metavar="SCRIPT")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")


def _summarize(parser: Parser) -> None:
    """Group vertices and edges into a summary graph."""
    _add_job(parser, "a folder for vertices.csv and edges.csv. Left out: two short tables")
    add = parser.add_argument_group("grouping").add_argument
    add("--by", action="append", metavar="COL,...", help="vertex columns to group by")
    add("--edges-by", action="append", metavar="COL,...", help="edge columns to group by")
    _add_aggregates(add)
    _add_input(parser)


def _cube(parser: Parser) -> None:
    """Make, grow, merge or query a cube of a graph or of a plain table."""
    parser.epilog = CUBE_USES
    _add_job(parser, "a folder for the cube, or for a query's summary; a .csv or .parquet of cells")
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
    _add_input(parser)


def _match(parser: Parser) -> None:
    """Find a Cypher-style pattern."""
    parser.add_argument("pattern", metavar="PATTERN", help="such as '(a:Person)-[:knows]->(b)'")
    _add_job(parser, "a table, as for `run`; NAME.bsp or NAME.gradoop for a graph a match")
    add = parser.add_argument_group("matching").add_argument
    add("--count", action="store_true", help="only count the matches")
    add("--distinct-vertices", action="store_true", help="no vertex may be bound twice")
    add("--repeat-edges", action="store_true", help="an edge may be bound twice")
    add("--keep", action="append", metavar="VAR.COL,...", help="properties to add to the ids")
    _add_input(parser)


def _stream(parser: Parser) -> None:
    """Follow feeds of edges or posts, with snapshots and fresh results."""
    parser.add_argument(
        "inputs", nargs="+", metavar="FEED", help="a file, a folder, or - for standard input"
    )
    _add_job(parser, "the results of the latest snapshot, replaced as a whole each time")
    add = parser.add_argument_group("snapshots").add_argument
    add("--store", required=True, metavar="DIR", help="a Delta table; the same command resumes")
    add("--snapshot-every", default="10s", metavar="N|TIME", help="records or time; default: 10s")
    add("--once", action="store_true", help="read to the end of the feeds, then exit")
    add("--window", metavar="TIME", help="edges leave when they are so old, by the records' times")
    add("--half-life", metavar="TIME", help="weights fade by half in this time")
    add = parser.add_argument_group("records").add_argument
    add("--undirected", action="store_true", help="each record is an edge both ways")
    add(
        "--fields",
        metavar="NAME,...",
        help="of rows without a header; default: source,target,weight",
    )
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is one")
    add("--ids", choices=("integer", "string"), help="default: as those of the first snapshot")
    add("--parser", metavar="FILE.py:FUNCTION", help="turns a line into edges")
    add = parser.add_argument_group("results").add_argument
    add("--run", action="append", default=[], metavar="ALGORITHM", help=STREAM_ALGORITHMS)
    add("--source", action="append", metavar="ID", help="start vertex or landmark; repeats")
    add("--weight", metavar="COL", help="say weight, and ranking and communities use it too")
    add("--unweighted", action="store_true", help="ignore weights")
    add("--max-iterations", metavar="N", help="stop unconverged after N supersteps a snapshot")
    add("--seed", metavar="N", help="of the algorithm's random choices")
    add("--tolerance", metavar="X", help="of tunkrank, relative to each score; default: 1e-6")
    add("--param", action="append", default=[], metavar="K=V", help="any parameter; repeats")
    add("--cache-dir", metavar="DIR", help=CACHE)


def _snapshots(parser: Parser) -> None:
    """List, compact or expire the snapshots of a stream's store."""
    parser.add_argument("store", metavar="STORE")
    _add_job(parser, "the list as a table. Left out: its last rows")
    add = parser.add_argument
    add("--compact", action="store_true", help="merge the small files; every snapshot stays")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--expire-before", metavar="ID|TIME", help="drop the snapshots before this one")
    add("--keep-latest", type=int, metavar="N", help="drop all but the latest N")


def _info(parser: Parser) -> None:
    """Count what a graph holds, and show how it would lie on some ranks."""
    _add_job(parser, None)
    parser.add_argument(
        "--ranks",
        dest="planned_ranks",
        type=int,
        metavar="N",
        help="show the balance, cut and memory on so many ranks; default: this job's",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    _add_input(parser)


def _convert(parser: Parser) -> None:
    """Write a graph in another format, or save it to reopen fast."""
    _add_job(parser, GRAPH_OUTPUT, needs_output=True)
    _add_input(parser)


def _generate(parser: Parser) -> None:
    """Make a synthetic undirected graph."""
    add = parser.add_argument
    add("shape", choices=("kron", "social", "road"), help="Kronecker, communities of 64, or a grid")
    add("--scale", type=int, required=True, metavar="S", help="up to 2^S vertices")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--unweighted", action="store_true", help="leave out the weights, 1 to 255")
    add("--no-shuffle", action="store_true", help="number the vertices as they were laid out")
    _add_job(parser, GRAPH_OUTPUT, needs_output=True)


def _doctor(parser: Parser) -> None:
    """Report the MPI library, launcher, hosts and threads, and test them."""
    _add_ranks(parser, checkpoints=False)


def _slurm(parser: Parser) -> None:
    """Print a batch script for a command."""
    parser.is_parsing = True  # type: ignore[attr-defined]
    parser.epilog = "A command with --checkpoint gets the script that requeues itself."
    add = parser.add_argument
    add("-n", "--ntasks", type=int, metavar="RANKS", help="default: the command's own -n, else 4")
    for name in SBATCH_OPTIONS:
        add(f"--{name}", help=f"sbatch's --{name}")
    add("--sweep", metavar="A,B,...", help="a job array, with each value in place of {}")
    add("words", nargs=argparse.REMAINDER, metavar="COMMAND...", help="such as: run tunkrank ...")


COMMANDS = (
    _run,
    _launch,
    _summarize,
    _cube,
    _match,
    _stream,
    _snapshots,
    _info,
    _convert,
    _generate,
    _doctor,
    _slurm,
)


def _add_aggregates(add: Callable[..., object]) -> None:
    add(
        "--vertex-agg", "--agg", action="append", metavar="F:COL", help="count, sum, min, max, mean"
    )
    add("--edge-agg", action="append", metavar="F:COL", help="the same for edges")


def _add_ranks(parser: Parser, checkpoints: bool) -> None:
    add = parser.add_argument_group("ranks, and their supervision").add_argument
    add(
        "-n",
        "-np",
        dest="ranks",
        type=int,
        metavar="RANKS",
        help="start so many ranks; not under mpirun",
    )
    add("--hosts", metavar="A,B,...|FILE", help="with -n; the job outlives the loss of some")
    add(
        "--restarts",
        type=int,
        default=3,
        metavar="N",
        help="with -n, after a rank dies; default: 3",
    )
    add(
        "--timeout",
        default="30m",
        metavar="TIME",
        help="for a rank to answer, 0 for none; default: 30m",
    )
    add("--status", metavar="FILE", help="write how the job ended, for a batch script")
    if checkpoints:
        add("--checkpoint", metavar="DIR", help="keep checkpoints; the same command resumes")
        add("--checkpoint-every", metavar="N|TIME", help="such as 5 or 10m; default: by their cost")


def _add_job(parser: Parser, output: str | None, needs_output: bool = False) -> None:
    _add_ranks(parser, checkpoints=parser.prog.endswith((" run", " summarize")))
    add = parser.add_argument
    if output:
        add("-o", "--output", required=needs_output, metavar="PATH", help=output)
    add("--stats", metavar="FILE", help="write the job's figures as JSON")
    add("--report", metavar="FILE", help="draw them and the result, on one HTML page")
    add("-q", "--quiet", action="store_true", help="show only warnings and errors")


def _add_input(parser: Parser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="files, folders, globs, or what bsp saved"
    )
    group = parser.add_argument_group("input (columns go by name, or by position from 1)")
    add = group.add_argument
    add("--vertices", action="append", metavar="FILE", help="vertex table: ids, then properties")
    add("--snapshot", metavar="ID|TIME", help="of a stream's store; default: the latest")
    add("--undirected", action="store_true", help="each line is an edge both ways")
    add("--reverse", action="store_true", help="turn the edges round")
    add("--simple", action="store_true", help="drop loops and parallel edges; the lightest stays")
    add(
        "--partition",
        choices=("hash", "range"),
        help="range suits ids with locality; default: hash",
    )
    add("--columns", metavar="SRC,DST", help="the ends of the edges")
    add("--id", metavar="COL", help="the id column of the vertex table")
    weights = group.add_mutually_exclusive_group()
    weights.add_argument("--weight", metavar="COL", help="the weight of the edges")
    weights.add_argument("--unweighted", action="store_true", help="ignore weights")
    add("--where", action="append", metavar="EXPR", help="keep the vertices that pass a SQL filter")
    add(
        "--edges-where",
        action="append",
        metavar="EXPR",
        help="keep the edges that pass, which may name source.COL and target.COL",
    )
    add("--map", action="append", metavar="NAME=EXPR", help="then compute a vertex property")
    add("--edges-map", action="append", metavar="NAME=EXPR", help="and an edge property")
    add = parser.add_argument_group("input, where the file leaves it open").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is one")
    add("--format", help=", ".join(FORMATS))
    add("--separator", metavar="CHAR", help="a character, tab, or space for runs of blanks")
    add("--comments", metavar="CHARS", help="what starts a comment line; default: #%%")
    add("--encoding", default="utf-8", help="default: utf-8")
    add("--skip-bad-rows", action="store_true", help="count and skip rows that cannot be read")
