"""The entry point: parse, start ranks if asked to, run one command, and set the exit status."""

import contextlib
import io
import os
import sys
from argparse import Namespace

from bsp.cli import launcher
from bsp.cli.parser import build_parser
from bsp.errors import InputError, VertexError
from bsp.partition.launch import launched_rank


def _execute(arguments: Namespace) -> None:
    """The imports are heavy, so they wait until the ranks are started."""
    if folder := getattr(arguments, "cache_dir", None):
        os.environ["BSP_CACHE_DIR"] = folder
    if arguments.command == "launch":
        from bsp.cli import scripts

        scripts.launch(arguments.script, arguments.arguments)
    else:
        from bsp.cli import commands

        commands.execute(arguments)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # like the files, whatever the locale
    speaks = launched_rank() == 0
    with contextlib.ExitStack() as silence:
        if not speaks:
            silence.enter_context(contextlib.redirect_stdout(io.StringIO()))
            silence.enter_context(contextlib.redirect_stderr(io.StringIO()))
        try:
            arguments = build_parser().parse_args()
        except SystemExit:
            launcher.let_rank_0_speak()
            raise
    try:
        launcher.start_ranks(arguments.ranks)
        _execute(arguments)
    except (InputError, VertexError) as error:
        text = f"{launcher.clear_line()}bsp: error: {error}\n{getattr(error, 'frames', '')}"
        if speaks:
            print(text.rstrip(), file=sys.stderr, flush=True)
        launcher.let_rank_0_speak()
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        launcher.leave_at_once(130)
