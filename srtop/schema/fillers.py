"""Texts that fill a template's slots: list entries, and generated values of each type."""

import re
from collections.abc import Sequence
from random import Random

from srtop.errors import SrtopError
from srtop.schema.definition import SlotDefinition
from srtop.schema.lists import ListEntry
from srtop.schema.patterns import matches_pattern, sample_pattern
from srtop.schema.values import resolve
from srtop.schema.values.numerals import CARDINALS, ORDINALS
from srtop.schema.values.phrases import MONTHS, WEEKDAYS

_GENERATED_COUNT = 300
_MAX_ATTEMPTS = 3 * _GENERATED_COUNT
_MAX_FAILURES_WITHOUT_RESULT = 30
_PERSON_NAMES = """Anna, Omar, Mei, Carlos, Priya, John Smith, Fatima, Lars, Grace Lee, Tom, mom,
    Sofia Rossi, Kwame, Dr. Patel, Yuki, my brother, Elena, David Cohen, Noor, Sam"""
_PLACE_NAMES = """Paris, New York, Oslo, Nairobi, San Diego, Tokyo, Lima, Cape Town, Mumbai, Texas,
    the airport, downtown, Berlin, Sydney, Main Street, Toronto, the station, Cairo, Spain, Seoul"""
_SENTENCES = """I am running late, call me back, see you soon, pick up the kids, dinner is ready,
    water the plants, happy birthday, pay the rent, where are you, buy a present for Sam,
    thanks, the meeting has moved, take out the trash, book a table, I will be there in a bit"""
_NOUN_PHRASES = """garden, blue moon, project plan, tea, weekly report, bicycle, summer trip,
    tennis, orange juice, dentist, old town, batteries, piano lesson, pizza, night train, budget,
    yoga, green beans, car wash, homework, silver lining, tomatoes, team meeting, umbrella, soup"""
_FREE_TEXTS = (
    (r"contact|person|people|recipient|sender|attendee|artist|author|user|^name$", _PERSON_NAMES),
    (r"city|location|place|destination|origin|country|address|town", _PLACE_NAMES),
    (r"message|content|body|note|todo|task|reminder|query|question|text|comment", _SENTENCES),
    (r"", _NOUN_PHRASES),
)
"""Fillers for a free-text slot, by the first pattern that its name contains."""

_GRAMMAR = {
    "number": "<count>|<count>|<integer>|<integer>|<integer>|<digit>.<digit>|<digit>00",
    "ordinal": "<nth>",
    "duration": "<count> <unit>s|<integer> <unit>s|<integer> minutes|<integer> <unit>|<one> <unit>"
    "|<count> hours <integer> minutes|<one> hour and <integer> minutes|half an hour"
    "|<count> minutes and <integer> seconds|<count> and a half <unit>s|<one> <unit> and a half"
    "|a quarter of an hour|<integer> <short_unit>|<digit>.5 hours|<count> days|half a minute",
    "datetime": "<day>|<day>|<time>|<time>|<day> at <time>|<day> at <time>|<time> <day>"
    "|<weekday> <part>|tomorrow <part>|this <part>|tonight|in <duration>|<relation> <period>"
    "|<hour> to <hour> pm|<count> days from now",
    "recurrence": "every <weekday>|every <weekday> at <time>|every day at <time>|daily|weekly"
    "|every weekday at <time>|<weekday>s and <weekday>s|every <count> <unit>s|every other week",
    "money": "$<price>|€<price>|£<price>|<integer> <currency>|<price> <currency>"
    "|<integer> dollars and <integer> cents|<count> hundred <currency>",
    "temperature": "<integer> degrees|<integer> degrees|<integer>|<digits>°<scale>|<digits>°"
    "|<integer> degrees <scale_name>|<digits>.5 degrees|minus <count> degrees",
    "email": "<user>@<host>|<user>.<user>@<host>|<user><digits>@<host>|<user> at example dot com",
    "url": "<host>|www.<host>|https://<host>|https://<host>/<user>|http://<host>/<digits>",
    "day": "today|tomorrow|tomorrow|<weekday>|<relation> <weekday>|<month> <nth>|<month> <digit>"
    "|the <nth>|the <nth> of <month>|the day after tomorrow",
    "time": "<hour> <meridiem>|<hour> <meridiem>|<digit><meridiem>|<digit>:<minute>|<hour>|noon"
    "|<digit>:<minute> <meridiem>|<hour> o'clock|half past <hour>|quarter to <hour>|midnight"
    "|1<digit>:<minute>|<hour> in the <part>",
    "hour": "<count>",
    "minute": "00|05|10|15|20|30|30|45|50",
    "meridiem": "am|pm|am|pm|AM|PM|a.m.|p.m.",
    "part": "morning|afternoon|evening",
    "relation": "this|next",
    "period": "week|weekend|month",
    "weekday": "|".join(map(str.title, WEEKDAYS)),
    "month": "|".join(map(str.title, MONTHS)),
    "unit": "second|minute|minute|hour",
    "short_unit": "min|mins|sec|secs|hrs",
    "one": "one|1|a",
    "digit": "|".join("123456789"),
    "digits": "<digit>|<digit><digit>|<digit><digit>|<digit>0|<digit>5",
    "count": "2|3|4|5|6|7|8|9|10|11|12|" + "|".join(list(CARDINALS)[2:13]),
    "integer": "<digits>|<digits>|<digits>|<teen>|<tens>|<tens> <ones>|<tens>-<ones>",
    "ones": "|".join(list(CARDINALS)[1:10]),
    "teen": "|".join(list(CARDINALS)[1:20]),
    "tens": "|".join(list(CARDINALS)[20:]),
    "nth": "1st|2nd|3rd|4th|5th|9th|12th|15th|21st|22nd|30th|" + "|".join(list(ORDINALS)[1:13]),
    "price": "<digits>|<digits>|<digits>.<minute>|<digits>0|<digit>,500",
    "currency": "dollars|dollars|euros|pounds|bucks|yen|USD|EUR",
    "scale": "C|F",
    "scale_name": "celsius|fahrenheit|C|F",
    "user": "anna|omar|info|mei|support|jsmith|lars|priya|sales|tom",
    "host": "example.com|example.org|mail.example.net|<user>.example.com",
}
"""Alternatives by rule name. The rules that are named after a type are the start symbols."""


def list_fillers(
    slot_name: str, slot: SlotDefinition, entries: Sequence[ListEntry], random: Random
) -> list[str]:
    """Return texts for a slot: its entries and examples, and generated texts where it needs them.

    Args:
        slot_name: Selects the kind of free text, if nothing else describes the slot.
        slot: The slot's definition.
        entries: The entries of the slot's list.
        random: The source of randomness.
    """
    texts = [text for entry in entries for text in _list_spoken_texts(entry)] + slot.examples
    texts = [" ".join(text.split()) for text in texts if text.strip()]
    is_typed = slot.type != "text"
    if texts and (slot.examples or slot.closed or not is_typed):
        return texts
    if is_typed or slot.pattern is not None:
        return texts + _generate_values(slot_name, slot, random)
    free_texts = next(texts for name, texts in _FREE_TEXTS if re.search(name, slot_name.lower()))
    return re.split(r",\s+", free_texts)


def _list_spoken_texts(entry: ListEntry) -> list[str]:
    """Return an entry's texts, and its value unless that is an identifier such as `living_room`."""
    if isinstance(entry, str):
        return [entry]
    is_spoken = entry["value"].replace(" ", "").isalpha() or not entry["texts"]
    return [*entry["texts"], entry["value"]] if is_spoken else list(entry["texts"])


def _generate_values(slot_name: str, slot: SlotDefinition, random: Random) -> list[str]:
    texts: list[str] = []
    for attempt in range(_MAX_ATTEMPTS):
        if slot.pattern is None or (slot.type != "text" and attempt % 2):
            text: str | None = _expand_rule(slot.type, random).replace("a hour", "an hour")
        else:
            text = sample_pattern(slot.pattern, random)
        is_valid = text and (slot.pattern is None or matches_pattern(slot.pattern, text))
        if text and is_valid and resolve(text, slot.type) is not None:
            texts.append(text)
        if len(texts) == _GENERATED_COUNT:
            break
        if not texts and attempt >= _MAX_FAILURES_WITHOUT_RESULT:
            raise SrtopError(
                f"no text could be generated for the pattern of the slot {slot_name!r}; "
                "add 'examples: [...]' to the slot"
            )
    return texts


def _expand_rule(name: str, random: Random) -> str:
    alternative = random.choice(_GRAMMAR[name].split("|"))
    return re.sub(r"<(\w+)>", lambda match: _expand_rule(match[1], random), alternative)
