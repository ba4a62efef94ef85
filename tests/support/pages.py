"""The code blocks of the docs, and a directory in which they run with no download."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from srtop.config import TrainingConfig
from srtop.data.sample import SAMPLE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class CodeBlock(NamedTuple):
    language: str
    file: str
    """The file name that the reader saves it under, if any."""
    code: str


def read_code_blocks(page):
    return list(
        map(CodeBlock._make, re.findall(r"(?ms)^```(\w*) ?(\S*)\n(.*?)^```", page.read_text()))
    )


def populate_workspace(directory, tiny_encoder):
    """Create a clone's entry points, a tiny encoder under the default's name, and a small TOPv2."""
    for name in ("ray_jobs", "tune", "serve"):
        shutil.copytree(ROOT / name, directory / name)
    (directory / "srtop").symlink_to(ROOT / "srtop")
    shutil.copytree(tiny_encoder, directory / TrainingConfig().encoder)
    with ZipFile(directory / "topv2.zip", "w") as archive:
        for file in SAMPLE.glob("*.tsv"):
            archive.write(file, f"TOPv2_Dataset/{file.name}")
