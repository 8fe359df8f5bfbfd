"""The entry point: parse, start ranks if asked to, run one command, and set the exit status."""

import contextlib
import io
import sys

from bsp.cli import launcher
from bsp.cli.parser import build_parser
from bsp.errors import InputError
from bsp.partition.launch import launched_rank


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
        from bsp.cli import commands  # heavy, so not before the ranks are started

        commands.execute(arguments)
    except InputError as error:
        if speaks:
            print(f"{launcher.clear_line()}bsp: error: {error}", file=sys.stderr, flush=True)
        launcher.let_rank_0_speak()
        sys.exit(2)
    except KeyboardInterrupt:
        launcher.leave_at_once(130)
