"""One-line descriptions of trials."""

from collections.abc import Mapping
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from srtop.tuning.trial import PROBLEM, STAGE_COUNT


def describe_parameters(parameters: Mapping[str, Any]) -> str:
    """Format Optuna's `parameters`, without the suffix that names a branch of the search space.

    >>> describe_parameters({"system": "top-down", "encoder_rate (preset=fast)": 0.00012345})
    'system=top-down encoder_rate=0.000123'
    """
    return " ".join(
        f"{name.split()[0]}={format(value, '.3g') if isinstance(value, float) else value}"
        for name, value in parameters.items()
    )


def describe_result(trial: FrozenTrial) -> str:
    """Format the scores of a finished `trial`, or its error."""
    if trial.state == TrialState.FAIL:
        return f"failed: {trial.user_attrs[PROBLEM]}"
    exact_match, *latencies = trial.values
    scores = f"{exact_match:.2%} exact match" + "".join(f", {ms:.2f} ms" for ms in latencies)
    if trial.state == TrialState.PRUNED:
        return f"was stopped at stage {trial.last_step} of {STAGE_COUNT}, with {scores}"
    return f"gave {scores}"
