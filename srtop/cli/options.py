"""The options that several commands have in common."""

from typing import Annotated, Literal

from typer import Option

SOURCE_DESCRIPTION = "A file, a directory or an s3:// URI in any supported format."

Data = Annotated[str, Option(metavar="SOURCE", description=SOURCE_DESCRIPTION)]
OptionalData = Annotated[str | None, Option(metavar="SOURCE", description=SOURCE_DESCRIPTION)]
Domains = Annotated[
    list[str] | None,
    Option("--domain", metavar="NAME", description="Keep only this domain. Repeatable."),
]
Spis = Annotated[
    int | None, Option(ge=1, metavar="N", description="Use N samples per intent and slot (SPIS).")
]
DropUnsupported = Annotated[
    bool, Option("--drop-unsupported", description="Exclude the rows with IN:UNSUPPORTED.")
]
TextColumn = Annotated[
    str | None,
    Option(metavar="NAME", description="The utterance column, if its name is not a default."),
]
TreeColumn = Annotated[
    str | None,
    Option(metavar="NAME", description="The tree or intent column, if its name is not a default."),
]
SkipMalformed = Annotated[
    bool, Option("--skip-malformed", description="Leave out malformed rows, and list them.")
]
ScoredSplit = Annotated[
    Literal["train", "valid", "test"], Option(description="The split to score.")
]
Report = Annotated[
    str | None, Option(metavar="FILE.html", description="Write a page of plots and errors.")
]
Json = Annotated[bool, Option("--json", description="Print JSON.")]

Model = Annotated[
    str, Option(metavar="DIR", description="A trained model: a directory or an s3:// URI.")
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", description="cpu, cuda or cuda:N. Default: a GPU if there is one."),
]
GpuFraction = Annotated[
    float | None,
    Option(
        metavar="X",
        description="The fraction of a GPU per process. Default: by the model's size and the CPUs.",
    ),
]
Threads = Annotated[
    int | None,
    Option(ge=1, metavar="N", description="CPU threads. Default: the available CPUs, at most 4."),
]
BeamWidth = Annotated[
    int | None,
    Option(ge=1, metavar="N", description="Beam width. Default: the model's; 1 is greedy."),
]
Threshold = Annotated[
    float | None,
    Option(ge=0, le=1, metavar="X", description="Fall back below this familiarity; 0 never does."),
]
Verbose = Annotated[bool, Option("--verbose", description="Show the logs of Ray and transformers.")]

Now = Annotated[
    str | None,
    Option(metavar="ISO_8601", description="The reference time of dates. Default: the current."),
]
Timezone = Annotated[
    str | None,
    Option(metavar="NAME", description="An IANA time zone. Default: the offset of --now, or UTC."),
]
Lists = Annotated[
    str | None,
    Option(metavar="FILE", description="Entries to add to the schema's lists, in YAML or JSON."),
]
