"""What a table promises before it has any rows. Every format, the codebook and the API's schema read this."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

OLDEST_AGE = 90
STATA_NAME_LENGTH = 32


class ExportError(Exception):
    """An export that cannot be made, with a sentence for the person who asked."""

    def __init__(self, message: str, parameter: str = "") -> None:
        super().__init__(message)
        self.parameter = parameter


class BusyError(ExportError):
    pass


class NoSnapshotError(ExportError):
    pass


@dataclass(frozen=True)
class Column:
    """`values` labels the codes of a category, or the numbers of an integer column."""

    name: str
    label: str
    type: Literal["text", "category", "integer", "number", "date"]
    values: Mapping[str, str] = field(default_factory=dict)
    unit: str = ""
    minimum: float | None = None
    maximum: float | None = None
    loinc: str = ""
    note: str = ""

    @property
    def stata_name(self) -> str:
        # A set of value labels is named after its column and the column's number, and must fit the same limit.
        limit = STATA_NAME_LENGTH - (3 if self.values else 0)
        if len(self.name) <= limit:
            return self.name
        stem, _, suffix = self.name.rpartition("_")
        return f"{stem[: limit - len(suffix) - 1]}_{suffix}"


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def has_patients(self) -> bool:
        return self.names[0] == "site"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"columns": [asdict(each) | {"stata_name": each.stata_name} for each in self.columns]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Table":
        columns = [{key: value for key, value in each.items() if key != "stata_name"} for each in stored["columns"]]
        return cls(stored["name"], stored["description"], tuple(Column(**each) for each in columns))


def flag(name: str, label: str, note: str = "") -> Column:
    """0 or 1, which unlike true and false stays a number in every program, gaps or not."""
    return Column(name, label, "integer", {"0": "No", "1": "Yes"}, minimum=0, maximum=1, note=note)
