"""The tables that can be exported. Their columns depend on the declarations alone, never on the data."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

from exchange.exporting.measures import measure_columns
from exchange.exporting.model_tables import adjusted_columns, adjustments, model_tables
from exchange.exporting.schema import OLDEST_AGE, Column, Table, flag
from registry.details import CONDITIONS, DETAIL_KINDS
from registry.instruments import INSTRUMENTS

TREATMENTS = ("depression_treatment", "steroids", "dmt")
PERIOD_TABLES = {"treatments": TREATMENTS, "ms_relapses": ("ms_relapse",), "details": tuple(DETAIL_KINDS)}

SITE = Column("site", "Site", "text")
PSEUDONYM = Column("patient", "Patient", "text", note="A pseudonym that holds within this project only.")
IDENTIFIER = Column("patient_id", "The site’s identifier for the patient", "text")
IDENTITY = (
    Column("given_name", "Given name", "text"),
    Column("family_name", "Family name", "text"),
    Column("birth_date", "Date of birth", "date"),
    Column("email", "E-mail address", "text"),
)
CHANGES = Table(
    "changes",
    "Patients whose rows differ from those at an earlier checkpoint.",
    (
        PSEUDONYM,
        Column(
            "change", "What happened", "category", {"updated": "Replace their rows", "removed": "Delete their rows"}
        ),
    ),
)

_DATE = Column("date", "Date of the visit", "date")
_SCHEDULED = flag("scheduled", "The visit was scheduled", "Null where this was not recorded.")
_SCORING = Column("scoring_version", "Version of the rules for raw and prorated scores", "integer")
_SELF_HARM = flag(
    "self_harm", "Thoughts of self-harm reported", "In any response of the visit. Null where the item is unanswered."
)


def catalogue(*, identified: bool) -> dict[str, Table]:
    return _catalogue(identified, adjustments())


@cache
def _catalogue(identified: bool, adjusted: tuple[tuple[str, str], ...]) -> dict[str, Table]:
    who = (SITE, IDENTIFIER if identified else PSEUDONYM)
    tables = [
        _patients(who, identified),
        _visits(who, identified, adjusted),
        *(_instrument(who, key) for key in INSTRUMENTS),
        _periods(who, "treatments", "A row for each period of depression treatment, steroids or MS therapy."),
        _periods(who, "ms_relapses", "A row for each relapse of multiple sclerosis."),
        *model_tables(who),
    ]
    if identified:
        # Dates of diagnosis are often known only to the year, and 1 January would give a patient's shift away.
        tables.append(_periods(who, "details", "Every recorded demographic, condition, treatment and permission."))
    return {table.name: table if identified else _with_dates_marked(table) for table in tables}


def _with_dates_marked(table: Table) -> Table:
    columns = [
        replace(each, label=f"{each.label} (shifted)") if each.type == "date" else each for each in table.columns
    ]
    return replace(table, columns=tuple(columns))


def derived_columns(names: Collection[str]) -> set[str]:
    """If these are the columns of an identified export, those of them that an import must not read."""
    if not ("scoring_version" in names or {"visit_count", "first_visit_on"} <= set(names)):
        return {f"has_{key}" for key in INSTRUMENTS} & set(names)
    items = {item.key for instrument in INSTRUMENTS.values() for item in instrument.items}
    recorded = {*items, *(f"{item}_missing" for item in items), *DETAIL_KINDS}
    recorded |= {column.name for column in (SITE, IDENTIFIER, *IDENTITY, _DATE, _SCHEDULED)}
    tables = catalogue(identified=True)
    return {*tables["patients"].names, *tables["visits"].names}.intersection(names) - recorded


def state_columns(identified: bool) -> dict[str, str]:
    """The name of each state's column in the table of patients."""
    return {
        key: key if kind.dated == "never" else f"{key}_latest"
        for key, kind in DETAIL_KINDS.items()
        if kind.shape == "state" and (identified or kind.group != "permission")
    }


def _patients(who: tuple[Column, ...], identified: bool) -> Table:
    age = Column("age", "Age at the first visit", "integer", unit="years", note="Null without a birth date or a visit.")
    capped = flag(
        "age_capped",
        f"The age is given as {OLDEST_AGE}",
        f"For anyone who is {OLDEST_AGE} or more by their last date, since intervals would reveal an older age.",
    )
    states = [
        Column(
            name,
            DETAIL_KINDS[key].label,
            "category",
            DETAIL_KINDS[key].values,
            note=f"If never recorded: {DETAIL_KINDS[key].default or 'null'}.",
        )
        for key, name in state_columns(identified).items()
    ]
    columns = (
        *who,
        *((*IDENTITY, age) if identified else (age, capped)),
        *states,
        *(flag(f"has_{key}", f"Ever recorded: {label}") for key, label in CONDITIONS.items()),
        Column("years_with_ms", "Whole years from the diagnosis of MS to the first visit", "integer", unit="years"),
        Column("visit_count", "Number of visits", "integer"),
        Column("first_visit_on", "Date of the first visit", "date"),
        Column("last_visit_on", "Date of the last visit", "date"),
    )
    return Table("patients", "A row for each patient.", columns)


def _visits(who: tuple[Column, ...], identified: bool, adjusted: tuple[tuple[str, str], ...]) -> Table:
    columns = [*who, _DATE, _SCHEDULED, _SELF_HARM]
    for key, instrument in INSTRUMENTS.items():
        columns.append(flag(f"has_{key}", f"{instrument.label} was recorded"))
        columns += measure_columns(key, every_item=identified)
        columns += [column for name, of in adjusted if of == key for column in adjusted_columns(name)]
    return Table("visits", "A row for each patient and date, with every score.", (*columns, _SCORING))


def _instrument(who: tuple[Column, ...], key: str) -> Table:
    columns = (*who, _DATE, _SCHEDULED, *measure_columns(key, every_item=True), _SCORING)
    return Table(key, f"A row for each {INSTRUMENTS[key].label} response, with its items.", columns)


def _periods(who: tuple[Column, ...], name: str, description: str) -> Table:
    kinds = [DETAIL_KINDS[key] for key in PERIOD_TABLES[name]]
    columns = (
        *who,
        Column("kind", "Kind", "category", {kind.key: kind.label for kind in kinds}),
        Column("value", "Value", "category", {code: label for kind in kinds for code, label in kind.values.items()}),
        Column("starts_on", "Start", "date"),
        Column("ends_on", "End", "date", note="Null while no end is recorded."),
    )
    return Table(name, description, columns)
