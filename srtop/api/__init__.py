"""The Python functions behind the commands. The command line adds only options and printing.

Each function imports what it needs when it is called, so that `srtop --help` and a CPU
`srtop parse` load neither torch, Ray nor pyarrow.
"""

from srtop.api.comparison import compare
from srtop.api.data import check_data, download_data, export_data, import_data
from srtop.api.evaluation import evaluate, evaluate_calls, score_predictions
from srtop.api.parsing import parse_utterances
from srtop.api.suggestions import suggest
from srtop.api.training import train

__all__ = [
    "check_data",
    "compare",
    "download_data",
    "evaluate",
    "evaluate_calls",
    "export_data",
    "import_data",
    "parse_utterances",
    "score_predictions",
    "suggest",
    "train",
]
