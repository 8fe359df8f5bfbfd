"""Libraries that are installed only on request, each by an extra of the package."""

import importlib
from typing import Any

from bsp.errors import InputError


def optional(module: str, extra: str, package: str = "") -> Any:
    """The module, or an error that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = package or str(error.name)
        raise InputError(
            f"this needs {package}, which is not installed: pip install {package}. "
            f"bsp's extras [{extra}] and [all] bring it too"
        ) from None
