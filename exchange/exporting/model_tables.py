"""The columns and tables that come from the fitted models."""

import re
from contextlib import suppress

from exchange.exporting.measures import REASONS, reason_column
from exchange.exporting.schema import OLDEST_AGE, Column, Table, flag
from predictions.labels import LABELS
from predictions.predictors import EXPLORATORY, PROTOCOL
from registry.details import DETAIL_KINDS
from scoring.adjustment.declaration import DeclarationError
from scoring.adjustment.declarations import DEFAULT, get_declaration, operator_files
from scoring.adjustment.measures import MEASURES

ADJUSTED_REASONS = {
    "not_recorded": REASONS["not_recorded"],
    "not_applicable": "The patient did not have the condition adjusted for",
    "too_few_items": REASONS["too_few_items"],
    "no_model": "No fitted version was active",
}
RISK_REASONS = {
    "not_in_remission": "The episode has no remission",
    "no_model": "No version was active",
    "under_18": "The patient was under 18",
    "bipolar_or_psychosis": "The patient has bipolar disorder or psychosis",
    "withheld": "The model is clearly miscalibrated in this group of conditions",
}
# The ending of each adjusted column's name, its field in the scorer's result, and its label.
ADJUSTED = {
    "adjusted": ("adjusted", "adjusted (the factor score on the scale of the total)"),
    "adjusted_low": ("low", "adjusted: lower 95% limit"),
    "adjusted_high": ("high", "adjusted: upper 95% limit"),
    "factor": ("factor", "factor score"),
    "weighted": ("weighted", "item-weight score"),
    "weighted_transformed": ("weighted_transformed", "item-weight score on the scale of the total"),
    "downweighted": ("downweighted", "with the overlapping items weighted down"),
}

_NUMBERS = ("phq9_remission", "gad7", "phq9_baseline", "age")
_FITTED = Column("version", "The version fitted to these rows", "integer")
_MODEL = (
    Column("model", "Kind of model", "text"),
    Column("variant", "Variant", "text"),
    Column("version", "Version", "integer", note="Version 0 of an adjustment is the published weights."),
)


def adjustments() -> tuple[tuple[str, str], ...]:
    """The key of each usable adjustment, with that of its instrument."""
    found = []
    for key in dict.fromkeys([DEFAULT, *operator_files()]):
        with suppress(DeclarationError):
            found.append((key, get_declaration(key).instrument.key))
    return tuple(found)


def adjusted_prefix(key: str) -> str:
    return "phq9" if key == DEFAULT else re.sub(r"^(?![a-z])", "x", re.sub(r"[^a-z0-9]", "_", key.lower()))


def adjusted_columns(key: str) -> list[Column]:
    prefix, label = adjusted_prefix(key), get_declaration(key).instrument.label
    return [
        *(Column(f"{prefix}_{ending}", f"{label} {words}", "number") for ending, (_, words) in ADJUSTED.items()),
        reason_column(f"{prefix}_adjusted", f"{label} adjusted", ADJUSTED_REASONS),
        Column(f"{prefix}_covariates_absent", f"{label} adjusted: covariates that were not available", "integer"),
        Column(f"{prefix}_adjusted_version", f"{label} adjustment’s version", "integer", note=_MODEL[2].note),
    ]


def model_tables(who: tuple[Column, ...]) -> list[Table]:
    episode = Column("episode", "Number of the patient’s episode", "integer")
    outcomes = {"relapsed": "Relapsed", "not_relapsed": "Did not relapse", "unknown": "No visit at 6 to 12 months"}
    episodes = (
        *(*who, episode),
        Column("index_on", "Date of the visit that began it", "date"),
        Column("baseline", "PHQ-9 at that visit", "integer"),
        Column("remission_on", "Date of remission", "date"),
        Column("relapse_on", "Date of relapse", "date"),
        Column("last_visit", "Date of its last visit", "date"),
        Column("outcome", "Outcome six months after remission", "category", outcomes, note="Null without remission."),
        *(_predictor(name) for name in PROTOCOL if name != "phq9_baseline"),
        *_risk("Risk of relapse given at remission"),
    )
    predictions = (*who, episode, Column("date", "Date of the visit", "date"), *_risk("Risk of relapse in six months"))
    relapse_cohort = (
        *who,
        flag("relapse", "Relapsed by the first visit after six months"),
        flag("relapse_strict", "In relapse at six to eight months"),
        *map(_predictor, (*PROTOCOL, *EXPLORATORY)),
        _FITTED,
    )
    versions = (
        *_MODEL,
        flag("in_use", "Scores or risks in this export come from it"),
        Column("seed", "Seed of the run", "integer"),
        Column("moodbase", "Release that fitted it", "text"),
    )
    parameters = (
        *_MODEL,
        Column("parameter", "Parameter", "text"),
        Column("number", "Its value, if a number", "number"),
        Column("text", "Its value, if text", "text"),
    )
    return [
        Table("episodes", "A row for each episode of depression.", episodes),
        Table("predictions", "A row for each relapse-free visit in the first two years of a remission.", predictions),
        Table("relapse_cohort", "The rows that the latest relapse model was fitted to.", relapse_cohort),
        Table("adjustment_cohort", "The rows that the latest PHQ-9 adjustment was fitted to.", _adjustment_cohort(who)),
        Table("model_versions", "The active and the latest version of each model.", versions),
        Table("model_parameters", "A row for each parameter of those versions.", parameters),
    ]


def _predictor(name: str) -> Column:
    note = f"At remission. A project sees at most {OLDEST_AGE}." if name == "age" else ""
    return Column(name, str(LABELS[name]), "integer", note=note) if name in _NUMBERS else flag(name, str(LABELS[name]))


def _risk(label: str) -> tuple[Column, ...]:
    return (
        Column("risk", label, "number", minimum=0, maximum=1),
        Column("risk_low", f"{label}: lower 95% limit", "number", minimum=0, maximum=1),
        Column("risk_high", f"{label}: upper 95% limit", "number", minimum=0, maximum=1),
        reason_column("risk", label, RISK_REASONS),
        Column("risk_version", "The model’s version", "integer"),
    )


def _adjustment_cohort(who: tuple[Column, ...]) -> tuple[Column, ...]:
    declaration = get_declaration()
    covariates = [MEASURES[name] for name in (*declaration.covariates, *declaration.substitutes.values())]
    unable = "“Unable” is given as the worst end of the range that the fit saw."
    return (
        *who,
        *(Column(key, declaration.instrument.item(key).label, "integer") for key in declaration.items),
        *(Column(each.key, each.label, "number", unit=each.unit, note=unable * each.is_test) for each in covariates),
        Column("age", "Age", "integer", unit="years", note=f"At most {OLDEST_AGE}."),
        Column("years_since_diagnosis", "Whole years since the diagnosis of MS", "integer", unit="years"),
        *(
            Column(key, DETAIL_KINDS[key].label, "category", DETAIL_KINDS[key].values)
            for key in ("sex", "race", "ms_type")
        ),
        _FITTED,
    )
