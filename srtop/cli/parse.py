"""`srtop parse`: one line of output for each utterance, in order."""

import json
import os
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from typing import Annotated, TextIO

from typer import Argument, Option

from srtop import api, storage
from srtop.cli import options
from srtop.cli.progress import count_rows
from srtop.data.files import STANDARD_INPUT
from srtop.errors import SrtopError
from srtop.inference.result import Refusal, Result


def parse_utterances(
    model: options.Model,
    texts: Annotated[
        list[str] | None, Argument(metavar="[TEXT]...", description="Utterances, each in quotes.")
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--input",
            metavar="FILE",
            description="One utterance per line, a table with a text column, or - for stdin.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(metavar="FILE", description="Write to this file, which appears only when complete."),
    ] = None,
    top_k: Annotated[
        int,
        Option(ge=1, metavar="K", description="Return up to K parses, in JSON and on a terminal."),
    ] = 1,
    intents: Annotated[
        list[str] | None,
        Option(
            "--intent",
            metavar="NAME",
            description="Allow only this intent at the root. Repeatable.",
        ),
    ] = None,
    now: options.Now = None,
    timezone: options.Timezone = None,
    lists: options.Lists = None,
    as_json: options.Json = False,
    text_column: options.TextColumn = None,
    threshold: options.Threshold = None,
    device: options.Device = None,
    threads: options.Threads = None,
    beam: options.BeamWidth = None,
) -> None:
    """Parse utterances into trees of intents and slots."""
    output_file = None if output == "-" else output
    if source and output_file:
        _check_different_files(source, output_file)
    batches = api.parse_utterances(
        model,
        texts,
        source,
        text_column=text_column,
        top_k=top_k,
        intents=intents or None,
        now=now,
        timezone=timezone,
        lists=lists,
        track_rows=count_rows if source and output_file else iter,
        threshold=threshold,
        device=device,
        threads=threads,
        beam=beam,
    )
    refusal_count = 0
    with _open_output(output_file) as file:
        if top_k > 1 and not as_json and not file.isatty():
            print(
                "Note: TOP output omits the alternatives of --top-k. Add --json.", file=sys.stderr
            )
        for results in batches:
            refusal_count += sum(isinstance(result, Refusal) for result in results)
            _write_results(results, file, as_json)
    if refusal_count:
        print(f"Refused {refusal_count:,} of the utterances; their lines say why.", file=sys.stderr)


def _check_different_files(source: str, output: str) -> None:
    source = storage.resolve_path("/dev/stdin" if source == STANDARD_INPUT else source)
    output = storage.resolve_path(output)
    is_same_file = source == output
    with suppress(OSError):
        is_same_file = os.path.samefile(source, output)
    if is_same_file:
        raise SrtopError(f"--output {output} would replace the input. Name another file.")


@contextmanager
def _open_output(location: str | None) -> Generator[TextIO]:
    if not location:
        yield sys.stdout
        return
    with (
        storage.write_atomically(location) as temporary_path,
        temporary_path.open("w", encoding="utf-8") as file,
    ):
        yield file


def _write_results(results: Iterable[Result | Refusal], file: TextIO, as_json: bool) -> None:
    """Draw escaped trees on a terminal. Elsewhere, write exact TOP strings or ASCII JSON."""
    if file.isatty() and not as_json:
        from rich.console import Console

        from srtop.cli.draw import draw_result

        Console(file=file).print(*map(draw_result, results))
        return
    for result in results:
        line = (
            json.dumps(result.to_dict()) if as_json or isinstance(result, Refusal) else result.top
        )
        file.write(line + "\n")
    file.flush()
