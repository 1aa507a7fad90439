"""The one write path. Forms, patient links, imports and the API all validate, store, audit and alert through it."""

from registry.writing.draft import Draft, change
from registry.writing.errors import AlreadySavedError, ConflictError, InvalidDataError
from registry.writing.rows import DetailRow, IdentityRow, ResponseBatch

__all__ = [
    "AlreadySavedError",
    "ConflictError",
    "DetailRow",
    "Draft",
    "IdentityRow",
    "InvalidDataError",
    "ResponseBatch",
    "change",
]
