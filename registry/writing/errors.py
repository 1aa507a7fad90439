from collections.abc import Iterable

from registry.instruments.validation import Fault


class InvalidDataError(ValueError):
    """Nothing was stored. `faults` lists everything that is wrong, by row and field."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__(" ".join(fault.message for fault in self.faults[:10]))


class ConflictError(Exception):
    """Nothing was stored, because it would overwrite or repeat something that its author had not seen."""


class AlreadySavedError(Exception):
    """A change with this token has been published before."""


def refuse(faults: Iterable[Fault]) -> None:
    if found := list(faults):
        raise InvalidDataError(found)
