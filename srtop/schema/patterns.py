"""Slot patterns. RE2 matches in linear time, so no pattern or text can stall a parse."""

import string
from functools import lru_cache
from random import Random
from typing import Any

import re2
import regex

from srtop.errors import SrtopError

MAX_PATTERN_LENGTH = 500

_MAX_PROGRAM_BYTES = 1 << 20
_MAX_SAMPLE_LENGTH = 64
_SAMPLE_TIMEOUT_SECONDS = 0.1


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """Return `pattern` compiled by RE2. Raise `SrtopError` if it is invalid or too large."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise SrtopError(f"the pattern has more than {MAX_PATTERN_LENGTH} characters; use a list")
    options = re2.Options()
    options.log_errors = False
    options.max_mem = _MAX_PROGRAM_BYTES
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise SrtopError(
            f"the pattern is invalid ({error.args[0].decode(errors='replace')}); "
            "use RE2's syntax, which has no lookaround or backreferences"
        ) from None


def matches_pattern(pattern: str, text: str) -> bool:
    """Return whether all of `text` matches `pattern`."""
    return compile_pattern(pattern).fullmatch(text) is not None


def sample_pattern(pattern: str, random: Random) -> str | None:
    """Return a random text that matches `pattern`, or None if this attempt finds none.

    The text grows by characters that keep it the prefix of a match. RE2 cannot test for a prefix,
    so the backtracking `regex` does, under a timeout.
    """
    alphabet = sorted(set(string.ascii_letters + string.digits + " -" + pattern) - set("\\^$[]{}"))
    text = ""
    try:
        prefix_pattern = regex.compile(pattern)
        while len(text) < _MAX_SAMPLE_LENGTH:
            if text and random.random() < 0.3 and matches_pattern(pattern, text):
                break
            for character in random.sample(alphabet, len(alphabet)):
                candidate = text + character
                if prefix_pattern.fullmatch(
                    candidate, partial=True, timeout=_SAMPLE_TIMEOUT_SECONDS
                ):
                    text = candidate
                    break
            else:
                break
    except regex.error, TimeoutError:
        return None
    return text if text and text == text.strip() and matches_pattern(pattern, text) else None
