"""`srtop suggest`: the utterances that are most worth labelling."""

import json
import sys
from typing import Annotated

from typer import Option

from srtop import api, storage
from srtop.cli import options
from srtop.cli.progress import count_rows
from srtop.errors import SrtopError
from srtop.terminal import escape_control_characters


def suggest_utterances(
    model: options.Model,
    source: Annotated[
        str,
        Option(
            "--input",
            metavar="FILE",
            description="One utterance per line, a table, a request log, or - for stdin.",
        ),
    ],
    count: Annotated[int, Option(ge=1, metavar="N", description="The number of utterances.")],
    output: Annotated[
        str | None, Option(metavar="FILE.jsonl", description="Write to this file, not to stdout.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", description="Replace --output, with any corrections in it.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", description="Omit this labelled data's utterances. Repeatable."),
    ] = None,
    text_column: options.TextColumn = None,
    seed: Annotated[int, Option(metavar="N", description="The random seed.")] = 0,
    threshold: options.Threshold = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Select uncertain and varied utterances to label, with the model's parses filled in."""
    output_file = None if output == "-" else output
    if output_file and not output_file.lower().endswith((".jsonl", ".ndjson")):
        raise SrtopError(f"--output is JSON Lines, so its name must end in .jsonl, not {output}.")
    if output_file and storage.exists(output_file) and not overwrite:
        raise SrtopError(
            f"{output} exists, and may hold corrections. Name another file, or add --overwrite."
        )
    rows = api.suggest(
        model,
        source,
        count,
        exclude=exclude or (),
        text_column=text_column,
        seed=seed,
        track_rows=count_rows,
        threshold=threshold,
        device=device,
        threads=threads,
    )
    lines = (escape_control_characters(json.dumps(row, ensure_ascii=False)) for row in rows)
    content = "".join(f"{line}\n" for line in lines).encode()
    if output_file:
        storage.write_bytes(output_file, content)
    else:
        sys.stdout.buffer.write(content)
    if len(rows) < count:
        print(f"Note: the input has only {len(rows):,} utterances to suggest.", file=sys.stderr)
