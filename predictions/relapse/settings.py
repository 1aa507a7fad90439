"""What an administrator decides about the relapse model: its risk thresholds, and how far each site is trusted."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.forms.boundfield import BoundField
from django.utils.translation import gettext_lazy as _

from refits.models import KindSettings
from registry.models import Site

PROTOCOL_REPLICATES = 500
MOST_THRESHOLDS = 5
BIAS_DOMAINS = {"participants": _("Participants"), "predictors": _("Predictors"), "outcome": _("Outcome")}
JUDGEMENTS = {"": _("Not judged"), "low": _("Low"), "unclear": _("Unclear"), "high": _("High")}


class RunOptions(forms.Form):
    replicates = forms.IntegerField(
        label=_("Bootstrap replicates"),
        initial=PROTOCOL_REPLICATES,
        min_value=2,
        max_value=5_000,
        help_text=_("The full protocol uses 500. With fewer, the shrinkage and the validation are less certain."),
    )


class PercentagesField(forms.Field):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[int]:
        # A comma before a lone digit, as in 12,5, is a decimal mark rather than a separator.
        typed = re.findall(r"(?:[^\s,;%]|,(?=[0-9]\b))+", self.prepare_value(value) or "")
        for text in typed:
            if not re.fullmatch(r"0?[1-9]|[1-9][0-9]", text):
                message = _("“%(text)s” is not a whole percentage from 1 to 99. Type 30 for a risk of 30 in 100.")
                raise forms.ValidationError(message, params={"text": text[:20]})
        percentages = sorted(set(map(int, typed)))
        if len(percentages) > MOST_THRESHOLDS:
            raise forms.ValidationError(_("Give at most %(most)d thresholds."), params={"most": MOST_THRESHOLDS})
        return percentages


class RelapseSettings(forms.Form):
    template_name = "predictions/relapse/settings_form.html"

    thresholds = PercentagesField(
        label=_("Risk thresholds, in percent"),
        required=False,
        initial=[],
        help_text=_(
            "For example 20, 30. Agree them with clinicians and patients, from what a missed relapse and a needless "
            "review each cost. Do not pick them from the report’s results."
        ),
    )
    omit_sites = forms.TypedMultipleChoiceField(
        label=_("Sites to leave out in a sensitivity analysis"),
        coerce=int,
        required=False,
        initial=[],
        widget=forms.CheckboxSelectMultiple,
        help_text=_("The next report shows the model without each of these. The model in use keeps every site."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sites = dict(Site.objects.order_by("name").values_list("pk", "name"))
        self.fields["omit_sites"].choices = self.sites.items()  # type: ignore[attr-defined]
        for site, name in self.sites.items():
            for domain, label in BIAS_DOMAINS.items():
                self.fields[_bias_field(site, domain)] = forms.ChoiceField(
                    label=f"{name}: {label}", choices=JUDGEMENTS.items(), required=False, initial=""
                )

    def bias_rows(self) -> Iterator[tuple[str, list[BoundField]]]:
        for site, name in self.sites.items():
            yield name, [self[_bias_field(site, domain)] for domain in BIAS_DOMAINS]

    def bias_domains(self) -> list[Any]:
        return list(BIAS_DOMAINS.values())


def risk_thresholds() -> list[float]:
    """The administrator's thresholds, ascending. There are none until they are set: the data never supplies any."""
    # Every chart asks, and `kind_settings` would build the form of every site to learn its defaults.
    stored = KindSettings.objects.filter(kind="relapse").values_list("values", flat=True).first() or {}
    return [percentage / 100 for percentage in stored.get("thresholds", [])]


def risk_of_bias(settings: Mapping[str, Any], site: int) -> dict[str, str]:
    """A site's judgement in each domain and, by PROBAST's rule, overall: the worst of them."""
    judged = {domain: settings.get(_bias_field(site, domain), "") for domain in BIAS_DOMAINS}
    found = set(judged.values())
    return judged | {"overall": "high" if "high" in found else found.pop() if len(found) == 1 else "unclear"}


def _bias_field(site: int, domain: str) -> str:
    return f"bias_{site}_{domain}"
