"""Holidays by name. Where countries differ, the date is that of the United States."""

from datetime import date

from dateutil.easter import easter
from dateutil.relativedelta import MO, SU, TH, relativedelta

_RULES = {
    "new year, new years": relativedelta(month=1, day=1),
    "martin luther king, mlk": relativedelta(month=1, weekday=MO(3)),
    "australia day": relativedelta(month=1, day=26),
    "groundhog day": relativedelta(month=2, day=2),
    "valentine, valentines, st valentine, saint valentine": relativedelta(month=2, day=14),
    "president day, presidents day, presidents ' day": relativedelta(month=2, weekday=MO(3)),
    "st patrick, st patricks, saint patrick": relativedelta(month=3, day=17),
    "april fool, april fools": relativedelta(month=4, day=1),
    "earth day": relativedelta(month=4, day=22),
    "anzac day": relativedelta(month=4, day=25),
    "may day": relativedelta(month=5, day=1),
    "cinco de mayo": relativedelta(month=5, day=5),
    "mother day, mothers day": relativedelta(month=5, weekday=SU(2)),
    "victoria day": relativedelta(month=5, day=24, weekday=MO(-1)),
    "memorial day": relativedelta(month=5, day=31, weekday=MO(-1)),
    "father day, fathers day": relativedelta(month=6, weekday=SU(3)),
    "juneteenth": relativedelta(month=6, day=19),
    "canada day": relativedelta(month=7, day=1),
    "independence day": relativedelta(month=7, day=4),
    "labor day": relativedelta(month=9, weekday=MO(1)),
    "columbus day": relativedelta(month=10, weekday=MO(2)),
    "halloween": relativedelta(month=10, day=31),
    "veteran day, veterans day, remembrance day": relativedelta(month=11, day=11),
    "thanksgiving": relativedelta(month=11, weekday=TH(4)),
    "christmas eve": relativedelta(month=12, day=24),
    "christmas": relativedelta(month=12, day=25),
    "boxing day": relativedelta(month=12, day=26),
    "new year eve, new years eve": relativedelta(month=12, day=31),
}
_FROM_NEW_YEAR = {name: rule for names, rule in _RULES.items() for name in names.split(", ")}
_FROM_THANKSGIVING = {"black friday": 1, "cyber monday": 4}
_FROM_EASTER = {
    "mardi gras": -47,
    "ash wednesday": -46,
    "palm sunday": -7,
    "good friday": -2,
    "easter": 0,
    "easter sunday": 0,
    "easter monday": 1,
    "pentecost": 49,
}
HOLIDAYS = (*_FROM_NEW_YEAR, *_FROM_THANKSGIVING, *_FROM_EASTER)


def get_holiday(name: str, year: int) -> date:
    """Return the date in `year` of the holiday `name`, which is one of `HOLIDAYS`."""
    if name in _FROM_EASTER:
        return easter(year) + relativedelta(days=_FROM_EASTER[name])
    if name in _FROM_THANKSGIVING:
        return get_holiday("thanksgiving", year) + relativedelta(days=_FROM_THANKSGIVING[name])
    return date(year, 1, 1) + _FROM_NEW_YEAR[name]
