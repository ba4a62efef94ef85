"""`srtop score`: the official scores of a file of predictions."""

import json
from typing import Annotated

from typer import Argument

from srtop import api
from srtop.cli import options


def score_predictions(
    gold: Annotated[
        str,
        Argument(metavar="GOLD", description="Labelled data in any format, or one tree per line."),
    ],
    predictions: Annotated[
        str, Argument(metavar="PREDICTIONS", description="One tree per line, in the order of GOLD.")
    ],
    as_json: options.Json = False,
    skip_malformed: options.SkipMalformed = False,
) -> None:
    """Score predicted trees as TOP's official scorer does."""
    from srtop.cli.score_tables import print_scores

    scores = api.score_predictions(gold, predictions, skip_malformed=skip_malformed)
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)
