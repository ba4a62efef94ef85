"""An entity's role and group, which are part of a slot's name: `city@from`, `topping#2`."""

import re
from typing import NamedTuple

_QUALIFIED_NAME = re.compile(r"([^@#]+)(?:@([^#]+))?(?:#(.+))?")


class EntityName(NamedTuple):
    entity: str
    role: str | None = None
    group: str | None = None


def qualify_name(entity: str, role: str | None = None, group: str | None = None) -> str:
    """Return the name of the slot for `entity` with `role` and `group`.

    >>> qualify_name("city", "from"), qualify_name("topping", group="2")
    ('city@from', 'topping#2')
    """
    return entity + (f"@{role}" if role else "") + (f"#{group}" if group else "")


def split_name(slot_name: str) -> EntityName:
    """Return the parts of `slot_name`: the inverse of `qualify_name`.

    >>> split_name("city@from#2")
    EntityName(entity='city', role='from', group='2')
    """
    match = _QUALIFIED_NAME.fullmatch(slot_name)
    return EntityName(*match.groups()) if match else EntityName(slot_name)
