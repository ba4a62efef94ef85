"""Duckling's dimensions that a pattern finds: addresses, phone numbers and card numbers."""

import re
from collections.abc import Iterator
from typing import Any

from srtop.schema.values.addresses import resolve_email, resolve_url

type Matches = Iterator[tuple[int, int, dict[str, Any]]]

_EMAIL = re.compile(
    r"(?<![\w.%+-])\w[\w.%+'-]*+(?:@[\w.-]*\w| at [\w.-]+(?: dot \w+)+)", re.IGNORECASE
)
_URL = re.compile(r"(?<![\w@.%+/-])(?:\w++://)?(?:www\.)?(?P<domain>\w[\w.-]*\w)(?:[:/?#@]\S*)?")
_PHONE_NUMBER = re.compile(
    r"(?<![\w+])(?:\(?\+(?P<code>\d{1,2})\)?[ .-]*)?"
    r"(?P<digits>(?:\(\d{1,4}\)[ .-]?)?\d(?:[ .-]?\d){5,15})(?!\w)"
)
_DATE_OR_DECIMAL = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([.-])\d\d?\1\d{4}|\d+\.\d\d?")
_CARD_NUMBER = re.compile(r"(?<!\d)\d(?:[ -]?\d){12,18}(?!\d)")
_ISSUER_PREFIXES = {
    "visa": "4",
    "amex": "3[47]",
    "discover": "6011|65|64[4-9]",
    "mastercard": "5[1-5]",
    "dinerclub": "30[0-5]|3[68]",
}


def _find_emails(text: str) -> Matches:
    for match in _EMAIL.finditer(text):
        if address := resolve_email(match[0]):
            yield *match.span(), {"value": address, "type": "value"}


def _find_urls(text: str) -> Matches:
    for match in _URL.finditer(text):
        if url := resolve_url(match[0].rstrip(".,:;!?)\"'")):
            value = {"value": url, "domain": match["domain"].lower(), "type": "value"}
            yield match.start(), match.start() + len(url), value


def _find_phone_numbers(text: str) -> Matches:
    for match in _PHONE_NUMBER.finditer(text):
        digits = re.sub(r"\D", "", match["digits"])
        if len(digits) >= 7 and not _DATE_OR_DECIMAL.fullmatch(match[0]):
            prefix = f"(+{match['code']}) " if match["code"] else ""
            yield *match.span(), {"value": prefix + digits, "type": "value"}


def _find_card_numbers(text: str) -> Matches:
    for match in _CARD_NUMBER.finditer(text):
        digits = re.sub(r"\D", "", match[0])
        weighted = (int(digit) * (1 + index % 2) for index, digit in enumerate(digits[::-1]))
        if sum(value // 10 + value % 10 for value in weighted) % 10 == 0:  # Luhn's checksum.
            issuers = (name for name, start in _ISSUER_PREFIXES.items() if re.match(start, digits))
            yield *match.span(), {"value": digits, "issuer": next(issuers, "other")}


FINDERS = {
    "email": _find_emails,
    "url": _find_urls,
    "phone-number": _find_phone_numbers,
    "credit-card-number": _find_card_numbers,
}
