"""In a CSV file, an apostrophe goes before text that a spreadsheet would run as a formula."""

import re

# Apostrophes before a formula get another too, so that taking one off again always restores the text.
FORMULA = r"^('*[=+\-@\t\r])"
ESCAPED = r"'\1"


def escaped(text: str) -> str:
    return re.sub(FORMULA, ESCAPED, text)


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text
