"""An experiment grid: datasets x SPIS settings x presets x variants x systems x seeds."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, StringConstraints, ValidationError

from srtop import storage
from srtop.config import load_config
from srtop.data.selection import DataSelection
from srtop.errors import SrtopError
from srtop.experiments.run import GridRun
from srtop.yaml_loader import load_yaml

PathComponent = Annotated[str, StringConstraints(pattern=r"^[\w][\w.+-]*$")]


class GridDataset(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: str = ""
    """A file or directory inside the grid's data location. Empty means the location itself."""
    domains: tuple[str, ...] = ()
    spis: list[PositiveInt | None] = Field([None], min_length=1)
    """The SPIS values to train at. None selects all the data."""
    source_domains: tuple[str, ...] = ()
    """Further domains, whose whole training split joins the training examples."""
    drop_unsupported: bool = False
    settings: dict[str, Any] = {}
    """Training settings for this dataset only. They override the grid's."""


class Grid(BaseModel):
    model_config = ConfigDict(extra="forbid")

    split: Literal["valid", "test"]
    """The split to score. It has no default, because model selection must use `valid`."""
    data: str | None = None
    """Where the datasets are: a directory or an S3 URI."""
    datasets: dict[PathComponent, GridDataset] = Field(min_length=1)
    presets: list[PathComponent] = Field(["fast"], min_length=1)
    systems: list[PathComponent] = Field(["in-order"], min_length=1)
    seeds: list[int] = Field([1], min_length=1)
    settings: dict[str, Any] = {}
    """Training settings for every run."""
    variants: dict[PathComponent, dict[str, Any]] = {}
    """Named sets of settings to compare, as one more axis. They override a dataset's."""
    top_k: PositiveInt = 1
    """Also score how often the K best parses include the gold tree."""
    skip_malformed: bool = False

    def expand_runs(self, overrides: Mapping[str, Any]) -> Iterator[GridRun]:
        """Yield the runs with `overrides` applied, by seed, so a partial grid has every row."""
        if self.data is None:
            raise SrtopError("The grid has no `data` key. Add one, or pass --data.")
        subsets = [(name, spis) for name in self.datasets for spis in self.datasets[name].spis]
        axes = product(self.seeds, self.presets, self.variants or [""], self.systems, subsets)
        for seed, preset, variant, system, (name, spis) in axes:
            dataset = self.datasets[name]
            settings = self.settings | dataset.settings | self.variants.get(variant, {})
            axis_settings = {"preset": preset, "system": system, "seed": seed}
            yield GridRun(
                dataset=f"{name}-{spis}" if spis else name,
                variant=variant,
                config=load_config(None, axis_settings | settings | dict(overrides)),
                data=DataSelection(
                    source=storage.resolve_path(storage.join_path(self.data, dataset.source)),
                    domains=dataset.domains,
                    spis=spis,
                    drop_unsupported=dataset.drop_unsupported,
                    seed=seed,
                    source_domains=dataset.source_domains,
                    skip_malformed=self.skip_malformed,
                ),
                split=self.split,
                top_k=self.top_k,
            )


def load_grid(file: storage.Location, **overrides: str | bool | None) -> Grid:
    """Read the grid in the YAML `file`. `overrides` that are not None replace the file's keys."""
    content = load_yaml(file)
    if not isinstance(content, dict):
        raise SrtopError(f"{file} is not a grid: it needs the keys `split` and `datasets`.")
    content |= {key: value for key, value in overrides.items() if value is not None}
    try:
        return Grid.model_validate(content)
    except ValidationError as error:
        details = [f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]
        raise SrtopError(
            f"{file} is not a valid grid. {'; '.join(details)}.\n"
            f"A grid's keys are {', '.join(Grid.model_fields)}, "
            f"and a dataset's are {', '.join(GridDataset.model_fields)}."
        ) from error
