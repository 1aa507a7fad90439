"""The file formats. Each writer takes a table and its rows in parts, and yields the file's bytes."""

from dataclasses import dataclass

# In place of a table's name: every table, as one workbook or one zip file.
ALL = "all"


@dataclass(frozen=True)
class Format:
    label: str
    media_type: str
    writer: str


# Writers are named rather than imported, because pages list the formats and should not wait for pyarrow.
FORMATS = {
    "csv": Format("CSV", "text/csv", "exchange.exporting.formats.delimited.write_csv"),
    "parquet": Format("Parquet", "application/vnd.apache.parquet", "exchange.exporting.formats.parquet.write_parquet"),
    "xlsx": Format(
        "Excel",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "exchange.exporting.formats.workbook.write_xlsx",
    ),
    "sav": Format("SPSS", "application/x-spss-sav", "exchange.exporting.formats.statistical.write_sav"),
    "dta": Format("Stata", "application/x-stata-dta", "exchange.exporting.formats.statistical.write_dta"),
}
