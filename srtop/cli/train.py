"""`srtop train`: train a model."""

from typing import Annotated, Any

from typer import Context, Option

from srtop import api
from srtop.cli import options
from srtop.presets import PRESETS
from srtop.terminal import print_escaped

OutputDirectory = Annotated[
    str, Option(metavar="DIR", description="The output directory, or an s3:// URI.")
]
WorkerCount = Annotated[
    int | None,
    Option(
        ge=0,
        metavar="N",
        description="Ray workers; 0 trains without Ray. Default: one for each GPU.",
    ),
]
SchemaFile = Annotated[
    str | None,
    Option(metavar="FILE", description="Intents, slot types, lists and templates, in YAML."),
]
Preset = Annotated[
    str | None, Option(metavar="NAME", description=f"{', '.join(PRESETS)}. Default: fast.")
]
Seed = Annotated[int | None, Option(metavar="N", description="The random seed.")]
ConfigFile = Annotated[str | None, Option(metavar="FILE", description="Settings in YAML.")]
SettingOverrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", description="One setting, such as epochs=3. Repeatable."),
]
Overwrite = Annotated[bool, Option("--overwrite", description="Replace a model in --out.")]


def train_model(
    context: Context,
    out: OutputDirectory,
    data: options.OptionalData = None,
    schema: SchemaFile = None,
    unlabelled: Annotated[
        str | None,
        Option(metavar="FILE", description="Utterances to self-train on, or a request log."),
    ] = None,
    domains: options.Domains = None,
    spis: options.Spis = None,
    drop_unsupported: options.DropUnsupported = False,
    source_domains: Annotated[
        list[str] | None,
        Option("--source-domain", metavar="NAME", description="Also train on all of this domain."),
    ] = None,
    preset: Preset = None,
    system: Annotated[
        str | None,
        Option(metavar="NAME", description="in-order (the default), top-down or bottom-up."),
    ] = None,
    workers: WorkerCount = None,
    seed: Seed = None,
    config: ConfigFile = None,
    settings: SettingOverrides = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", description="Continue from this trained model.")
    ] = None,
    overwrite: Overwrite = False,
    text_column: options.TextColumn = None,
    tree_column: options.TreeColumn = None,
    skip_malformed: options.SkipMalformed = False,
    verbose: options.Verbose = False,
) -> None:
    """Train a model. After an interruption, the same command resumes."""
    run_training(**context.params)


def run_training(out: str, settings: list[str] | None, **parameters: Any) -> None:
    """Call `srtop.train` with a command's `parameters`, and print the summary."""
    from srtop.config import parse_settings

    arguments = {name: value for name, value in parameters.items() if value is not None}
    flags = {key: arguments.pop(key, None) for key in ("preset", "system", "seed")}
    summary = api.train(out=out, **arguments, **parse_settings(settings or (), **flags))
    sources = [f"{summary['rows']:,} rows"] if "data" in arguments else []
    if template_rows := summary.get("template_rows"):
        sources.append(f"{template_rows:,} template rows per epoch")
    validation_kind = "rows" if "data" in arguments else "template rows"
    print_escaped(
        f"Trained {out} on {' and '.join(sources)} in {summary['seconds']:.0f} s "
        f"({summary['rows_repaired']:,} lost an empty slot, {summary['rows_left_out']:,} left out)."
        f"\nValidation exact match: {summary['valid_exact_match']:.2%} "
        f"of {summary['valid_rows']:,} {validation_kind}"
    )
