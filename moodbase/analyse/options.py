"""Types of the options that several analyses take."""


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
