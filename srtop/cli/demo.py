"""`srtop demo`: train, score and serve a parser on the sample corpus."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from srtop.cli import options
from srtop.cli.serve import LOOPBACK

UTTERANCE = "When should I leave to reach the Eagles game by 7:30 pm?"
SCHEMA = Path(__file__).with_name("demo_schema.yaml")
DEFAULT_SETTINGS: dict[str, Any] = {"epochs": 8}
"""`srtop train` would run 26 epochs on the sample corpus."""


def demo(
    out: Annotated[
        str | None, Option(metavar="DIR", description="Keep the model in this directory.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", description="As for train. Repeatable."),
    ] = None,
    verbose: options.Verbose = False,
) -> None:
    """Try srtop on its sample corpus: train, score, serve and parse."""
    from srtop import api
    from srtop.cli.score_tables import print_scores
    from srtop.cluster.session import open_ray_session
    from srtop.config import parse_settings
    from srtop.data.sample import SAMPLE

    with tempfile.TemporaryDirectory() as directory, open_ray_session(verbose):
        model = out or f"{directory}/demo"
        _print_status("1/3  Training on the sample corpus with Ray Train")
        api.train(
            SAMPLE,
            model,
            schema=SCHEMA,
            verbose=verbose,
            **DEFAULT_SETTINGS | parse_settings(settings or []),
        )
        _print_status("2/3  Scoring on phrasings that are not in the training split")
        print_scores(api.evaluate(model, SAMPLE) | {"by_label": None}, title="Test split")
        _print_status("3/3  Serving with Ray Serve")
        _parse_over_http(model, verbose)
    _print_status("Done, and everything is stopped. Next: srtop train --help")


def _parse_over_http(model: str, verbose: bool) -> None:
    from urllib.request import ProxyHandler, build_opener

    from pydantic import TypeAdapter
    from rich.console import Console

    from srtop.cli.draw import draw_result
    from srtop.cluster.serve_endpoint import ReplicaScaling, run_server
    from srtop.inference.result import Result
    from srtop.web.settings import ServerSettings

    settings = ServerSettings(models=f"demo={model}", token="")
    body = json.dumps({"text": UTTERANCE})
    with run_server(settings, LOOPBACK, 0, ReplicaScaling(), verbose) as url:
        _print_status(f"POST {url}/parse {body}")
        with build_opener(ProxyHandler({})).open(f"{url}/parse", body.encode()) as response:
            result = TypeAdapter(Result).validate_json(response.read())
        Console().print(draw_result(result))
        print(result.top, flush=True)


def _print_status(message: str) -> None:
    print(message, file=sys.stderr)
