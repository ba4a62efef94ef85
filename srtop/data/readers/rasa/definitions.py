"""From a Rasa source's lookup tables, regexes and settings to its part of the schema."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import regex

from srtop.data.example import Example
from srtop.data.readers.flat import make_label
from srtop.data.readers.rasa.entries import RasaEntry
from srtop.data.readers.rasa.project import RasaProject
from srtop.data.reading import ReadDiagnostics
from srtop.errors import SrtopError
from srtop.roles import split_name
from srtop.synonyms import SlotValue

_DIMENSION_TYPES = {
    **{name: name for name in ("number", "ordinal", "duration", "temperature", "email", "url")},
    "time": "datetime",
    "amount-of-money": "money",
}


class RasaDefinitions:
    """Collects the entries that are no utterances. Names are those of labels, without spaces."""

    def __init__(self) -> None:
        self.synonyms: list[tuple[str, SlotValue]] = []
        self._intents: dict[str, None] = {}
        self._lookups: defaultdict[str, list[str]] = defaultdict(list)
        self._regexes: defaultdict[str, list[str]] = defaultdict(list)
        self._locations: dict[tuple[str, str], tuple[str, int]] = {}

    def add_entry(self, entry: RasaEntry, location: str, diagnostics: ReadDiagnostics) -> None:
        """Add `entry` of the file at `location`. An invalid regex goes to `diagnostics`."""
        if entry.kind == "intent":
            self._intents[entry.name.strip()] = None
        elif entry.kind == "synonym":
            self.synonyms.append((entry.text, entry.name))
        elif entry.kind == "regex" and (cause := _find_regex_error(entry.text)):
            message = f"a Rasa regex is invalid ({cause}), and is not used"
            diagnostics.add_warning(message, location, entry.line_number)
        elif entry.text:
            name = make_label("", entry.name)
            (self._regexes if entry.kind == "regex" else self._lookups)[name].append(entry.text)
            self._locations.setdefault((entry.kind, name), (location, entry.line_number))

    def contribute_schema(
        self, examples: Sequence[Example], project: RasaProject, diagnostics: ReadDiagnostics
    ) -> None:
        """Add the lists, the slots of `examples` and the settings of `project` to `diagnostics`."""
        settings = dict(project.settings)
        slot_texts: defaultdict[str, list[str]] = defaultdict(list)
        has_definitions = self._lookups or self._regexes or "dimensions" in settings
        for example in examples if has_definitions else ():
            for slot in example.tree.children:
                slot_texts[slot.name].append(example.text[slot.start : slot.end])
        slots = {name: self._define_slot(name, slot_texts[name], settings) for name in slot_texts}

        # As in Rasa, a lookup table or a regex is extracted only if its entity has an example.
        entities = {split_name(name).entity for name in slots}
        if "lookup" in project.extracted_kinds:
            settings["lookups"] = [name for name in self._lookups if name in entities]
        if "regex" in project.extracted_kinds:
            settings["regexes"] = {k: v for k, v in self._regexes.items() if k in entities}
        used_regexes = {split_name(name).entity for name in slots if "pattern" in slots[name]}
        for name in sorted(self._regexes.keys() - used_regexes - set(settings.get("regexes", ()))):
            cause = (
                "labelled entities do not all match" if name in entities else "name is no entity"
            )
            message = f"the Rasa regex {name!r} is not used, because its {cause}"
            diagnostics.add_warning(message, *self._locations["regex", name])

        if "intents" in settings:
            intents = (name.partition("/")[0] for name in self._intents)
            settings["intents"] = list(dict.fromkeys([*settings["intents"], *intents]))
        names = filter(str.strip, [*self._intents, *settings.get("entities", ())])
        if renamed := {label: name for name in names if (label := make_label("", name)) != name}:
            settings["original_names"] = renamed
        synonyms = [*self.synonyms, *(pair for example in examples for pair in example.synonyms)]
        part = {
            "lists": _build_lists(self._lookups, synonyms),
            "slots": {name: slot for name, slot in slots.items() if slot},
            "rasa": settings,
        }
        diagnostics.add_schema({key: value for key, value in part.items() if value})

    def _define_slot(
        self, name: str, texts: list[str], settings: Mapping[str, Any]
    ) -> dict[str, Any]:
        """A Rasa regex may be a mere hint, so it is a pattern only if all of `texts` match."""
        entity = split_name(name).entity
        definition = {"list": entity} if entity in self._lookups else {}
        if entity in settings.get("dimensions", ()) and entity in _DIMENSION_TYPES:
            definition["type"] = _DIMENSION_TYPES[entity]
        if entity in self._regexes and entity not in self._lookups:
            from srtop.schema.patterns import matches_pattern

            pattern = "(?i)" + "|".join(f"(?:{item})" for item in self._regexes[entity])
            with suppress(SrtopError):  # RE2 has no lookaround.
                if all(matches_pattern(pattern, text) for text in texts):
                    definition["pattern"] = pattern
        return definition


def _find_regex_error(pattern: str) -> str | None:
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError) as error:
        return str(error)
    return None


def _build_lists(
    lookups: Mapping[str, list[str]], synonyms: Iterable[tuple[str, SlotValue]]
) -> dict[str, list[Any]]:
    """An entry that has a synonym resolves to the synonym's value."""
    values = {text.casefold(): value for text, value in synonyms if isinstance(value, str)}
    return {
        name: [
            {"value": value, "texts": [text]} if (value := values.get(text.casefold())) else text
            for text in dict.fromkeys(texts)
        ]
        for name, texts in lookups.items()
    }
