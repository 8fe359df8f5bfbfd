"""A real Jupyter kernel, driven as a notebook drives it."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import psutil
from jupyter_client.manager import start_new_kernel


@dataclass
class Shown:
    """What a cell shows."""

    stdout: str = ""
    stderr: str = ""
    displays: list = field(default_factory=list)
    errors: list = field(default_factory=list)


class Notebook:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.process = psutil.Process(manager.provisioner.pid)

    def __call__(self, source, interrupt_at=None, fails=False):
        """Run a cell, and press the stop button once it has shown the text `interrupt_at`."""
        shown, fails = Shown(), fails or bool(interrupt_at)

        def take(message):
            nonlocal interrupt_at
            content = message["content"]
            if message["msg_type"] == "stream":
                vars(shown)[content["name"]] += content["text"]
            elif message["msg_type"] == "error":
                shown.errors.append("\n".join(content["traceback"]))
            elif "data" in content:
                shown.displays.append(content["data"])
            if interrupt_at and interrupt_at in shown.stdout + shown.stderr:
                interrupt_at = self.manager.interrupt_kernel()

        self.client.execute_interactive(source, output_hook=take, timeout=200, stop_on_error=False)
        assert len(shown.errors) == fails, shown
        return shown


@contextmanager
def notebook(folder, variables):
    variables = {**variables, "IPYTHONDIR": str(folder / "ipython"), "NO_COLOR": "1"}
    variables["MPIR_CVAR_ENABLE_HEAVY_YIELD"] = "1"  # the ranks may outnumber the cores
    manager, client = start_new_kernel(cwd=folder, env=variables, startup_timeout=120)
    try:
        yield Notebook(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
