"""What make.py stored with the release."""

import json
import sys
import tarfile
from pathlib import Path

import pytest

PATH = Path(__file__).with_name("stored.tar.xz")

with tarfile.open(PATH) as _archive:
    ANSWERS = json.load(_archive.extractfile("./answers.json"))

same_python = pytest.mark.skipif(
    list(sys.version_info[:2]) != ANSWERS["python"],
    reason="a class's checkpoint resumes only on the minor version of Python that wrote it",
)


def unpack(folder, *names):
    """Copy these files and folders of the archive into a folder."""
    wanted = tuple(f"./{name}/" for name in names)
    with tarfile.open(PATH) as archive:
        members = [member for member in archive if f"{member.name}/".startswith(wanted)]
        archive.extraction_filter = lambda member, _: member  # `filter=` needs Python 3.11.4
        archive.extractall(folder, members)


def superstep_of(checkpoint):
    return int(checkpoint.name.split("-")[3])
