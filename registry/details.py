"""Everything but identity and responses that is recorded of a patient, declared once. Imports no Django.

A detail is a kind, a value and dates. Of a *state*, the latest value dated on or before a day holds on that day, and
an undated one holds from the start. A patient may have any number of *periods* of a kind, each open until it ends.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class DetailKind:
    key: str
    label: str
    shape: Literal["state", "period"]
    group: Literal["demographics", "history", "condition", "event", "permission", "follow_up"]
    values: dict[str, str]
    dated: Literal["never", "optional", "required"] = "optional"
    date_label: str = "From"
    default: str = ""
    hint: str = ""
    aliases: tuple[str, ...] = ()


YES_NO = {"yes": "Yes", "no": "No"}

CONDITIONS = {
    "ms": "Multiple sclerosis",
    "cardiac": "Heart disease",
    "stroke": "Stroke",
    "cancer": "Cancer",
    "diabetes": "Diabetes",
    "respiratory": "Asthma or COPD",
    "arthritis": "Arthritis",
    "kidney": "Kidney disease",
    "bipolar": "Bipolar disorder",
    "psychosis": "Psychosis",
}

_KINDS = (
    DetailKind(
        key="sex",
        label="Sex",
        shape="state",
        group="demographics",
        values={"female": "Female", "male": "Male", "other": "Other"},
        dated="never",
        aliases=("gender",),
    ),
    DetailKind(
        key="race",
        label="Race or ethnicity",
        shape="state",
        group="demographics",
        values={"white": "White", "black": "Black", "asian": "Asian", "mixed": "Mixed", "other": "Other"},
        dated="never",
        aliases=("ethnicity",),
    ),
    DetailKind(
        key="employment",
        label="Employment",
        shape="state",
        group="demographics",
        values={"employed": "Employed, or not seeking work", "unemployed": "Unemployed"},
        hint="Students, carers and the retired are not seeking work. Being out of work through illness is unemployed.",
    ),
    DetailKind(
        key="relationship",
        label="Relationship",
        shape="state",
        group="demographics",
        values={"partnered": "In a relationship", "single": "Single, separated or widowed"},
    ),
    DetailKind(
        key="previous_depression",
        label="Earlier depression",
        shape="state",
        group="history",
        values=YES_NO,
        date_label="Reported on",
        hint="Any episode before the first one recorded here, as the patient or their doctor reports it.",
    ),
    DetailKind(
        key="multimorbidity",
        label="Long-term physical condition",
        shape="state",
        group="history",
        values=YES_NO,
    ),
    DetailKind(
        key="condition",
        label="Condition",
        shape="period",
        group="condition",
        values=CONDITIONS,
        date_label="Diagnosed on",
        aliases=("diagnosis",),
    ),
    DetailKind(
        key="ms_type",
        label="MS type",
        shape="state",
        group="condition",
        values={
            "relapsing": "Relapsing-remitting",
            "secondary_progressive": "Secondary progressive",
            "primary_progressive": "Primary progressive",
            "progressive": "Progressive, not specified",
            "isolated": "Clinically isolated syndrome",
        },
    ),
    DetailKind(
        key="depression_treatment",
        label="Depression treatment",
        shape="period",
        group="event",
        values={"antidepressant": "Antidepressant", "therapy": "Psychological therapy"},
        dated="required",
    ),
    DetailKind(
        key="ms_relapse",
        label="MS relapse",
        shape="period",
        group="event",
        values={"relapse": "MS relapse"},
        dated="required",
        date_label="Onset",
    ),
    DetailKind(
        key="steroids",
        label="Steroids",
        shape="period",
        group="event",
        values={"oral": "Oral", "intravenous": "Intravenous", "unspecified": "Route not recorded"},
        dated="required",
    ),
    DetailKind(
        key="dmt",
        label="Disease-modifying therapy",
        shape="period",
        group="event",
        values={
            "interferon": "Interferon beta",
            "glatiramer": "Glatiramer acetate",
            "fumarate": "Fumarate",
            "teriflunomide": "Teriflunomide",
            "s1p": "S1P modulator",
            "cladribine": "Cladribine",
            "natalizumab": "Natalizumab",
            "anti_cd20": "Anti-CD20 antibody",
            "alemtuzumab": "Alemtuzumab",
            "other": "Other",
        },
        dated="required",
    ),
    DetailKind(
        key="contact",
        label="May be e-mailed questionnaires",
        shape="state",
        group="permission",
        values=YES_NO,
        dated="required",
        default="no",
        aliases=("contact_consent", "contact_permission"),
    ),
    DetailKind(
        key="research",
        label="Data may be used for research",
        shape="state",
        group="permission",
        values=YES_NO,
        dated="required",
        default="no",
        aliases=("research_consent", "research_permission"),
    ),
    DetailKind(
        key="fitting",
        label="Data may be used to fit the registry’s models",
        shape="state",
        group="permission",
        values=YES_NO,
        dated="required",
        default="yes",
        aliases=("fitting_consent", "fitting_permission"),
    ),
    DetailKind(
        key="follow_up",
        label="Follow-up",
        shape="state",
        group="follow_up",
        values={"active": "In follow-up", "discharged": "Discharged", "withdrawn": "Withdrawn", "died": "Died"},
        dated="required",
        default="active",
    ),
)

DETAIL_KINDS = {kind.key: kind for kind in _KINDS}
