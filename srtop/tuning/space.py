"""A sweep's search space and fixed settings, read from YAML."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, get_args

from optuna import Trial
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from srtop.config import TrainingConfig, load_config, read_settings
from srtop.errors import SrtopError
from srtop.storage import Location

DEFAULT_SPACE = Path(__file__).with_name("default.yaml")

type SettingValue = bool | int | float | str | None


class SearchDimension(BaseModel):
    """The values of one setting: a list of choices, or a closed interval."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    choices: list[SettingValue] = []
    low: float | None = None
    high: float | None = None
    log: bool = False
    """Sample the interval log-uniformly."""
    when: dict[SettingValue, dict[str, SearchDimension]] = {}
    """Conditional dimensions, by the value of this setting that activates them."""

    @model_validator(mode="before")
    @classmethod
    def _expand_list(cls, value: Any) -> Any:
        return {"choices": value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _check_choices_or_interval(self) -> Self:
        if self.choices and self.low is None and self.high is None:
            return self
        if self.choices or self.low is None or self.high is None:
            raise ValueError("set either a list of choices, or both low and high")
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and with log it must be above 0")
        return self

    def suggest_value(self, trial: Trial, parameter: str, setting: str) -> SettingValue:
        """Sample a value of `setting`, which `trial` records under the name `parameter`."""
        if len(self.choices) == 1:
            return self.choices[0]
        if self.low is None or self.high is None:
            return trial.suggest_categorical(parameter, self.choices)
        annotation = TrainingConfig.model_fields[setting].annotation
        if int in (annotation, *get_args(annotation)):
            return trial.suggest_int(parameter, int(self.low), int(self.high), log=self.log)
        return trial.suggest_float(parameter, self.low, self.high, log=self.log)

    def __contains__(self, value: Any) -> bool:
        if self.low is None or self.high is None:
            return value in self.choices
        return value is not None and self.low <= value <= self.high


class SearchSpace(BaseModel):
    fixed: dict[str, Any]
    """Training settings for every trial. A fixed setting is not searched."""
    search: dict[str, SearchDimension] = Field(min_length=1)

    def suggest_settings(self, trial: Trial) -> dict[str, Any]:
        """Sample the settings of `trial`, and return them with the fixed settings."""
        settings = dict(self.fixed)
        for parameter, setting, dimension in _iterate_dimensions(self.search, settings):
            settings[setting] = dimension.suggest_value(trial, parameter, setting)
        return settings

    def get_searched_settings(self) -> list[str]:
        """Return the settings that the space samples in any branch, without the fixed ones."""
        names = dict.fromkeys(_iterate_setting_names(self.search))
        return [name for name in names if name not in self.fixed]

    def get_baseline_parameters(self) -> list[dict[str, Any]]:
        """Return Optuna parameters for each transition system, with the defaults in range."""
        defaults = load_config(overrides=self.fixed).model_dump()
        is_searched = "system" in self.search and "system" not in self.fixed
        baselines = []
        for system in self.search["system"].choices if is_searched else [defaults["system"]]:
            settings, parameters = dict(self.fixed), {}
            for parameter, setting, dimension in _iterate_dimensions(self.search, settings):
                if (value := system if setting == "system" else defaults[setting]) in dimension:
                    settings[setting] = parameters[parameter] = value
            baselines.append(parameters)
        return baselines


def load_search_space(
    file: Location | None = None, overrides: Mapping[str, Any] | None = None
) -> SearchSpace:
    """Read a search space, and validate every value that it names.

    Args:
        file: A training config, with the space under `search`. Default: `DEFAULT_SPACE`.
        overrides: Fixed settings that take precedence over the file's.
    """
    settings = (read_settings(file) if file else {}) | dict(overrides or {})
    search = settings.pop("search", read_settings(DEFAULT_SPACE))
    fixed = load_config(overrides=settings).model_dump(include=set(settings))
    try:
        space = SearchSpace(fixed=fixed, search=search)
    except ValidationError as error:
        detail = error.errors()[0]
        raise SrtopError(
            f"{file}: {'.'.join(map(str, detail['loc']))}: {detail['msg']}. Under `search`, "
            "write SETTING: [A, B] or SETTING: {low: A, high: B}."
        ) from None
    _check_values(space.search, fixed)
    return space


def _iterate_dimensions(
    search: dict[str, SearchDimension], settings: dict[str, Any], suffix: str = ""
) -> Iterator[tuple[str, str, SearchDimension]]:
    """Yield the Optuna parameter name, the setting and the dimension of each unset setting.

    The caller stores the sampled value in `settings`, which selects the next conditional branch.
    """
    for setting, dimension in search.items():
        if setting not in settings:
            yield setting + suffix, setting, dimension
        if (value := settings.get(setting)) in dimension.when:
            branch_suffix = f"{suffix} ({setting}={value})"
            yield from _iterate_dimensions(dimension.when[value], settings, branch_suffix)


def _iterate_setting_names(search: dict[str, SearchDimension]) -> Iterator[str]:
    for setting, dimension in search.items():
        yield setting
        for branch in dimension.when.values():
            yield from _iterate_setting_names(branch)


def _check_values(search: dict[str, SearchDimension], fixed: dict[str, Any]) -> None:
    if "seed" in search:
        raise SrtopError(
            "`seed` can't be searched, because it may select the validation rows. "
            "Move it out of `search`."
        )
    for setting, dimension in search.items():
        if setting not in fixed:
            for value in dimension.choices or (dimension.low, dimension.high):
                load_config(overrides=fixed | {setting: value})
        for value, branch in dimension.when.items():
            if fixed.get(setting, value) == value:
                _check_values(branch, fixed | {setting: value})
