import gc
import os
from pathlib import Path

import pytest

pytest_plugins = ["tests.ranks"]
DATA = Path(os.environ.get("BSP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


# One cache for all the processes of a run, and never the user's own.
if "BSP_CACHE_DIR" not in os.environ:
    os.environ["BSP_CACHE_DIR"] = str(Path(__file__).parents[1] / "build" / "test-cache")


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk all the tests and libraries


@pytest.fixture(scope="session")
def data():
    """Public graphs with published answers, which are not part of the repository."""
    if not DATA.is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"the public test data is not at {DATA}; set BSP_TEST_DATA")
    return DATA
