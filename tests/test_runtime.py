"""`srtop-runtime`, built as a wheel and run with only the packages that it requires."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

import srtop
from tests.support.processes import TIMEOUT, run_srtop

ROOT = Path(__file__).parents[1]
FULL, RUNTIME = (
    tomllib.loads((directory / "pyproject.toml").read_text())
    for directory in (ROOT, ROOT / "runtime")
)
PYTHON = [sys.executable, "-S"]  # Without site-packages.


def collect_distributions(requirements, distributions):
    for requirement in map(Requirement, requirements):
        is_required = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if is_required and requirement.name not in distributions:
            distributions[requirement.name] = distribution(requirement.name)
            collect_distributions(distributions[requirement.name].requires or (), distributions)
    return distributions


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A directory with the wheel's content, and links to the packages that it requires."""
    source, directory = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installation")
    shutil.copy(ROOT / "LICENSE", source)
    for name in ("srtop", "runtime"):
        ignore = shutil.ignore_patterns("__pycache__", "build")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
    build = "from setuptools.build_meta import build_wheel; build_wheel('.')"
    subprocess.run(
        [sys.executable, "-P", "-c", build], cwd=source / "runtime", check=True, capture_output=True
    )
    (wheel,) = source.glob("runtime/srtop_runtime-*.whl")
    shutil.unpack_archive(wheel, directory, "zip")
    for package in collect_distributions(RUNTIME["project"]["dependencies"], {}).values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (directory / name).exists():
                (directory / name).symlink_to(package.locate_file(name))
    return directory


def run_python(installation, *arguments):
    command = [*PYTHON, *map(str, arguments)]
    return subprocess.run(
        command, cwd=installation, capture_output=True, text=True, timeout=TIMEOUT
    )


def test_requirements_and_files_match_the_full_distribution():
    extras = RUNTIME["project"]["optional-dependencies"].values()
    requirements = set(RUNTIME["project"]["dependencies"]).union(*extras)
    assert requirements < set(FULL["project"]["dependencies"])
    assert RUNTIME["tool"]["setuptools"] == FULL["tool"]["setuptools"]


def test_parses_and_serves_a_model_without_weights(installation, schema_model, tmp_path):
    text, model = "remind me in an hour", tmp_path / "model"
    expected = srtop.load(schema_model).parse(text).to_dict()
    assert run_srtop("copy", schema_model, model, "--no-weights").returncode == 0
    process = run_python(installation, "-m", "srtop", "parse", "--model", model, "--json", text)
    assert json.loads(process.stdout or "null") == expected, process.stderr
    command = [*PYTHON, "-m", "srtop", "serve", "--no-ray", "--port=0", "--model", model]
    with subprocess.Popen(command, cwd=installation, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                assert client.post("/parse", json={"text": text}).json() == expected
                assert client.post("/model/parse", json={"text": text}).status_code == 200
                assert client.get("/playground/main.js").status_code == 200
        finally:
            server.terminate()


def test_parses_with_a_format_1_model(installation):
    model = ROOT / "tests" / "artifact" / "model-v1"
    parser = srtop.load(model, device="cpu")
    command = ["-m", "srtop", "parse", "--model", model, "--json", *parser.examples]
    results = list(map(json.loads, run_python(installation, *command).stdout.splitlines()))
    assert results == [result.to_dict() for result in parser.parse_batch(parser.examples)]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["-m", "srtop", "serve", "--model", "model"], "--no-ray"),
        (["-m", "srtop", "train", "--data", "data", "--out", "model"], "the full srtop"),
        (["-m", "srtop", "parse", "--model", "s3://bucket/model", "rain"], "srtop-runtime[s3]"),
        (["-c", "import srtop; srtop.resolve('$5', 'money')"], "srtop-runtime[money]"),
    ],
)
def test_missing_package_says_what_to_install(installation, arguments, expected_message):
    process = run_python(installation, *arguments)
    assert expected_message in process.stderr
    assert "ModuleNotFoundError" not in process.stderr
