"""E-mail addresses and URLs, written or dictated. No address is looked up."""

import re

_HOST = r"(?:[^\W_][\w-]{0,62}+\.)++[^\W\d_][\w-]{1,62}+"
_EMAIL = re.compile(rf"[\w%+'-]++(?:\.[\w%+'-]++)*+@{_HOST}")
_URL = re.compile(
    rf"(?:(?:https?|ftp)://(?:{_HOST}|[\w.-]++|\[[0-9a-f:]++\])|{_HOST})"
    r"(?::[0-9]{1,5})?(?:[/?#][^\s<>\x00-\x1f]*+)?",
    re.IGNORECASE,
)
_SYMBOLS = {
    "at": "@",
    "dot": ".",
    "dash": "-",
    "hyphen": "-",
    "underscore": "_",
    "plus": "+",
    "slash": "/",
    "colon": ":",
}


def resolve_email(text: str) -> str | None:
    """Return the e-mail address that `text` is, or spells: "ada at example dot com"."""
    return address if _EMAIL.fullmatch(address := _join_dictation(text)) else None


def resolve_url(text: str) -> str | None:
    """Return the URL that `text` is, or spells: "example dot com slash docs"."""
    return address if _URL.fullmatch(address := _join_dictation(text)) else None


def _join_dictation(text: str) -> str:
    """Replace the names of symbols. Two words with no symbol between them keep their space."""
    words = [_SYMBOLS.get(word.lower(), word) for word in text.split()]
    return re.sub(r" ?(?<!\S)([@._+/:-])(?!\S) ?", r"\1", " ".join(words))
