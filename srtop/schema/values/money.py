"""Amounts of money. The names, symbols and codes of currencies are CLDR's, through Babel."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from typing import Any

from srtop.dependencies import explain_missing_dependency
from srtop.schema.values.lexer import Tokens, strip_leading, tokenize_value
from srtop.schema.values.numerals import parse_number, to_json_number

_COMMON_NAMES = {
    "USD": "$, us $, dollar, dollars, buck, bucks, american dollar, american dollars",
    "GBP": "pound, pounds, quid, sterling, pound sterling, pounds sterling",
    "EUR": "euro, euros",
    "CAD": "c $",
    "AUD": "au $",
    "SGD": "s $",
    "CNY": "yuan, rmb, renminbi, 元",
    "JPY": "円",
    "RUB": "₽, rouble, roubles, ruble, rubles",
    "BTC": "₿, btc, bitcoin, bitcoins",
    None: "kr, rs, crown, crowns",
}
_CODES_THAT_ARE_WORDS = {"ALL", "BAM", "BOB", "COP", "CUP", "GEL", "MOP", "PEN", "TOP"}
_SUBUNITS = {"cent": None, "cents": None, "¢": None, "c": None} | dict.fromkeys(
    ("p", "penny", "pennies", "pence"), "GBP"
)
_SCALE_ABBREVIATIONS = {"m": "million", "b": "billion"}
_MAX_CURRENCY_TOKENS = 4


def resolve_money(text: str) -> dict[str, Any] | None:
    """Return the amount of `text` in major units, and the ISO 4217 code of its currency."""
    tokens = strip_leading(tokenize_value(text))
    sign = -1 if tokens[:1] in (("-",), ("minus",), ("negative",)) else 1
    parts, currencies = _split_at_currencies(tokens[sign < 0 :])
    # In "$5 CAD" the specific currency overrides the default of "$".
    codes = {code for name, code in currencies if name != ("$",) or len(currencies) == 1} - {None}
    amount_parts = [part for part in parts if part]
    if len(codes) > 1 or len(currencies) + len(amount_parts) > 3 or len(amount_parts) not in (1, 2):
        return None
    currency = next(iter(codes), None)
    if amount_parts[-1][-1] in _SUBUNITS and not currencies:
        currency = _SUBUNITS[amount_parts[-1][-1]]
    amount: Fraction | int | None
    if len(amount_parts) == 2:
        amount = _add_subunits(*amount_parts)
    else:
        amount = _parse_amount(amount_parts[0], has_currency=bool(currencies))
    if amount is None:
        return None
    return {"amount": to_json_number(sign * amount), "currency": currency}


def _parse_amount(tokens: Tokens, has_currency: bool) -> Fraction | int | None:
    if has_currency:
        if tokens in (("a",), ("half", "a")):
            return Fraction(1, len(tokens))
        tokens = (*tokens[:-1], _SCALE_ABBREVIATIONS.get(tokens[-1], tokens[-1]))
    if (amount := parse_number(tokens)) is not None:
        return amount
    if "and" in tokens:  # $100 and 50 cents
        index = len(tokens) - 1 - tokens[::-1].index("and")
        return _add_subunits(tokens[:index], tokens[index:])
    if tokens[-1] in _SUBUNITS and (subunits := parse_number(tokens[:-1])) is not None:
        return Fraction(subunits, 100)
    return None


def _add_subunits(unit_tokens: Tokens, subunit_tokens: Tokens) -> Fraction | None:
    """Parse the two parts of "5 (dollars) and 20 cents", "a (dollar) fifty" or "... and a half"."""
    subunit_tokens = strip_leading(subunit_tokens, {"and", ","})
    has_subunit = bool(subunit_tokens) and subunit_tokens[-1] in _SUBUNITS
    units = 1 if unit_tokens == ("a",) else parse_number(unit_tokens)
    subunits = parse_number(subunit_tokens[:-1] if has_subunit else subunit_tokens)
    if units is None or subunits is None or units % 1 or subunits >= 100:
        return None
    return units + Fraction(subunits, 100 if has_subunit or subunits >= 1 else 1)


def _split_at_currencies(tokens: Tokens) -> tuple[list[Tokens], list[tuple[Tokens, str | None]]]:
    """Return the runs of tokens between currencies, and each currency's tokens and code."""
    codes_by_name = load_currencies()
    parts: list[Tokens] = [()]
    currencies = []
    while tokens:
        prefixes = (tokens[:length] for length in range(_MAX_CURRENCY_TOKENS, 0, -1))
        if name := next((prefix for prefix in prefixes if prefix in codes_by_name), None):
            currencies.append((name, codes_by_name[name]))
            parts.append(())
        else:
            parts[-1] += tokens[:1]
        tokens = tokens[len(name) if name else 1 :]
    return parts, currencies


@cache
@explain_missing_dependency()
def load_currencies() -> dict[Tokens, str | None]:
    """Return currency codes by name. A name that several currencies have ("peso") gives None."""
    from babel import Locale
    from babel.numbers import get_currency_name

    locale = Locale("en")
    codes_by_name: defaultdict[Tokens, set[str]] = defaultdict(set)
    for code in map(str, locale.currencies):
        names = [tokenize_value(get_currency_name(code, count, locale)) for count in (1, 2)]
        if code.startswith("X") or "(" in names[0]:  # Metals, funds and superseded currencies.
            continue
        names += [name[-1:] for name in names if len(name) <= 3]
        if code not in _CODES_THAT_ARE_WORDS:
            names += [(code.lower(),), tokenize_value(locale.currency_symbols.get(code, code))]
        for name in names:
            codes_by_name[name].add(code)
    return {
        name: codes.pop() if len(codes) == 1 else None for name, codes in codes_by_name.items()
    } | {
        tokenize_value(name): code
        for code, names in _COMMON_NAMES.items()
        for name in names.split(", ")
    }
