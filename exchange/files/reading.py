"""Opens a file by what it holds, whatever it is called."""

from pathlib import Path

from exchange.files import limits
from exchange.files.delimited import read_delimited
from exchange.files.errors import UnreadableFileError
from exchange.files.table import Table


def read_tables(path: Path) -> list[Table]:
    """Every table in the file that has a header: one, or for a workbook one a sheet."""
    try:
        limits.check_size(path.stat().st_size, limits.MAX_FILE_BYTES)
        tables = [table for table in read_delimited(path) if table.columns]
    except FileNotFoundError as error:
        raise UnreadableFileError(f"The file {path} was not found.") from error
    except OSError as error:
        raise UnreadableFileError(f"The file {path} cannot be opened: {error.strerror}.") from error
    if not tables:
        raise UnreadableFileError("The file is empty.")
    return tables
