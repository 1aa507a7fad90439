"""The words for the relapse models' predictors, groups and states."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from predictions.records import NO_CONDITION, PHYSICAL_CONDITIONS
from registry.details import CONDITIONS

LABELS = {
    "phq9_remission": _("PHQ-9 at remission"),
    "previous_episodes": _("Earlier depression"),
    "gad7": _("GAD-7 at the start of the episode"),
    "phq9_baseline": _("PHQ-9 at the start of the episode"),
    "treated": _("Treated before remission"),
    "age": _("Age"),
    "female": _("Female"),
    "minority_ethnicity": _("Ethnicity other than white"),
    "employed": _("Employed, or not seeking work"),
    "in_relationship": _("In a relationship"),
    "multimorbidity": _("Long-term physical condition"),
    "intercept": _("Intercept (α)"),
    "log_gap": _("Log of the months between visits (γ)"),
    "relapse_threshold": _("PHQ-9 that would be a relapse"),
    "phq9_latest": _("Latest PHQ-9"),
    "phq9_mean": _("Mean PHQ-9 since remission"),
    "gad7_latest": _("Latest GAD-7"),
    "log_months": _("Log of 1 + the months since remission"),
}

GROUP_LABELS: dict[str, Any] = {key: CONDITIONS[key] for key in PHYSICAL_CONDITIONS}
GROUP_LABELS[NO_CONDITION] = _("No recorded physical condition")

STATE_LABELS = {
    "none": _("No current episode"),
    "in_episode": _("In an episode"),
    "in_remission": _("In remission"),
    "relapsed": _("Relapsed"),
    "lapsed": _("No PHQ-9 for over a year"),
}

NO_RISK_REASONS = {
    "not_in_remission": _("A risk of relapse is given only in remission."),
    "no_model": _("No risk is given until a model has been validated on this registry’s patients and approved."),
    "under_18": _("No risk is given: the models are for adults, and the patient was under 18."),
    "bipolar_or_psychosis": _("No risk is given: the models leave out patients with bipolar disorder or psychosis."),
    "withheld": _("No risk is given: the model is clearly miscalibrated in this patient’s group of conditions."),
    "long_remission": _("No risk is given: the models cover the first two years of a remission."),
    "died": _("No risk is given: the patient has died."),
}
