"""The registry's settings for adjusted scores. The reasons for the defaults are in docs/methods/adjustment.md."""

from django import forms
from django.utils.translation import gettext_lazy as _

FEWEST_PATIENTS = 50


class AdjustmentSettings(forms.Form):
    history = forms.ChoiceField(
        label=_("Past visits show"),
        choices=[
            ("active", _("The score under the active version")),
            ("as_shown", _("The score under the version that was active on the day")),
        ],
        initial="active",
        widget=forms.RadioSelect,
        help_text=_("One version makes visits comparable. The other choice keeps a score as the clinician saw it."),
    )
    window_days = forms.IntegerField(
        label=_("Days for which an earlier measure may be used"),
        initial=180,
        min_value=0,
        max_value=1825,
        help_text=_("For a covariate that was not measured at the visit. A change takes effect with the next version."),
    )
    min_patients = forms.IntegerField(label=_("Fewest patients for a version"), initial=150, min_value=FEWEST_PATIENTS)
    min_group = forms.IntegerField(
        label=_("Fewest patients in a group or site that is compared"), initial=100, min_value=FEWEST_PATIENTS
    )
    min_cfi = forms.FloatField(label=_("Lowest CFI"), initial=0.9, min_value=0, max_value=1)
    max_rmsea = forms.FloatField(label=_("Highest RMSEA"), initial=0.08, min_value=0, max_value=1)
    max_srmr = forms.FloatField(label=_("Highest SRMR"), initial=0.08, min_value=0, max_value=1)
    max_moved_percent = forms.FloatField(
        label=_("Percentage of patients whose score may move by 2 points or more"),
        initial=5,
        min_value=0,
        max_value=100,
        help_text=_("Beyond this, or the next limit, a new version waits for an administrator."),
    )
    max_reclassified_percent = forms.FloatField(
        label=_("Percentage of patients whose adjusted score may cross the cut-off"),
        initial=3,
        min_value=0,
        max_value=100,
    )
