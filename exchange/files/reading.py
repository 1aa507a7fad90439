"""Opens a file by what it holds, whatever it is called."""

import pickle
import re
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.files.table import Table

_STATISTICAL_SIGNATURES = {
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
}
_UNSUPPORTED_SIGNATURES = {
    "an old .xls workbook, or one locked with a password": b"\xd0\xcf\x11\xe0",
    "a PDF": b"%PDF",
    "compressed": b"\x1f\x8b",
    "a Parquet file": b"PAR1",
}
_PACKED_FILE = re.compile(r"(?!__MACOSX/).*\.(csv|tsv|xlsx|sav|dta|xpt|sas7bdat)", re.IGNORECASE)


def read_tables(path: Path) -> list[Table]:
    """Every table in the file: one, or one for each sheet of a workbook or questionnaire of a FHIR bundle."""
    try:
        limits.check_size(path.stat().st_size, limits.MAX_FILE_BYTES)
        tables = [table for table in _read(path) if table.columns]
    except FileNotFoundError as error:
        raise UnreadableFileError(f"The file {path} was not found.") from error
    except OSError as error:
        raise UnreadableFileError(f"The file {path} cannot be opened: {error.strerror}.") from error
    if not tables:
        raise UnreadableFileError("The file is empty.")
    return tables


def _read(path: Path, may_unpack: bool = True) -> list[Table]:
    # Each format's library is loaded only for a file that needs it.
    with path.open("rb") as file:
        start = file.read(200)
    for what, signature in _UNSUPPORTED_SIGNATURES.items():
        if start.startswith(signature):
            raise UnreadableFileError(f"The file is {what}. Save it as .xlsx or CSV.")
    for program, signature in _STATISTICAL_SIGNATURES.items():
        if re.match(signature, start):
            return _read_statistical(path, program)
    if start.startswith(b"PK\x03\x04"):
        return _read_zip(path, may_unpack)
    if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{", start):
        from exchange.files.fhir import read_fhir

        return read_fhir(path)
    from exchange.files.delimited import read_delimited

    return read_delimited(path)


def _read_statistical(path: Path, program: str) -> list[Table]:
    command = [sys.executable, "-m", "exchange.files.statistical", str(path.resolve()), program]
    try:
        child = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=True, timeout=600)
    except subprocess.SubprocessError as error:
        raise UnreadableFileError(f"The {program} file is damaged or incomplete.") from error
    outcome = pickle.loads(child.stdout)
    if isinstance(outcome, UnreadableFileError):
        raise outcome
    return outcome


def _read_zip(path: Path, may_unpack: bool) -> list[Table]:
    """A workbook, or several files that are read as its sheets would be."""
    try:
        with ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            limits.check_size(unpacked, limits.MAX_UNPACKED_BYTES, "Unpacked, the file")
            if "xl/workbook.xml" in archive.namelist():
                from exchange.files.workbook import read_workbook

                return read_workbook(path, archive)
            members = [member for member in archive.infolist() if _PACKED_FILE.fullmatch(member.filename)]
            if not members or not may_unpack:
                raise UnreadableFileError(
                    "The file is not an .xlsx workbook or a zip of tables. Save it as .xlsx or CSV."
                )
            return limits.gathered(table for member in members for table in _read_member(archive, member))
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UnreadableFileError(f"The file is damaged, incomplete or locked with a password ({error}).") from error


def _read_member(archive: ZipFile, member: ZipInfo) -> list[Table]:
    name = PurePosixPath(member.filename)
    limits.check_size(member.file_size, limits.MAX_FILE_BYTES, f"Unpacked, {name}")
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "table"
        with archive.open(member) as packed, copy.open("wb") as unpacked:
            copyfileobj(packed, unpacked)
        try:
            tables = _read(copy, may_unpack=False)
        except UnreadableFileError as error:
            raise UnreadableFileError(f"In {name}: {error}") from error
    return [replace(table, name=f"{name.stem} {table.name}".strip()) for table in tables]
