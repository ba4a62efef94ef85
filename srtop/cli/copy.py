"""`srtop copy`: copy a model for deployment."""

from typing import Annotated

from typer import Argument, Option

from srtop.terminal import print_escaped


def copy_model(
    source: Annotated[str, Argument(description="A model's directory or s3:// URI.")],
    target: Annotated[str, Argument(description="The directory or s3:// URI to write.")],
    no_weights: Annotated[
        bool,
        Option("--no-weights", description="Omit the fp32 weights. The copy parses only on a CPU."),
    ] = False,
    overwrite: Annotated[bool, Option("--overwrite", description="Replace a model.")] = False,
) -> None:
    """Copy a model, optionally without its fp32 weights."""
    from srtop.artifact.copying import copy_for_deployment

    copy_for_deployment(source, target, keep_weights=not no_weights, overwrite=overwrite)
    print_escaped(f"Copied {source} to {target}")
