"""Headers and answers reduced to plain words, so that spelling, case and punctuation do not matter."""

import re
import unicodedata
from functools import lru_cache

Words = tuple[str, ...]

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_WORD = re.compile(r"[0-9]+|[^\W\d_]+")


@lru_cache(maxsize=20_000)
def words(text: str) -> Words:
    """`PHQ9_Item01` gives phq, 9, item, 1."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    found = _WORD.findall(_CAMEL_HUMP.sub(" ", bare).casefold())
    return tuple(word.lstrip("0") or "0" for word in found)


def squashed(text: str | Words) -> str:
    """The words run together, so that `patientid` is `Patient ID`. Two numbers stay apart."""
    parts = words(text) if isinstance(text, str) else text
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", " ".join(parts))
