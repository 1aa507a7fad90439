from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS, Instrument
from registry.models import Schedule, Site, User, Wording
from registry.permissions import Permission


class StaffField(forms.ModelChoiceField):
    def label_from_instance(self, user: User) -> str:
        return str(user) if user.has_usable_password() else _("{name} (cannot sign in yet)").format(name=user)


class SettingsForm(forms.ModelForm):
    class Meta:
        model = Site
        fields = [
            "duty_clinician",
            "deputy",
            "alert_deadline_hours",
            "crisis_advice",
            "answers_read",
            "uses_short_forms",
        ]
        widgets = {"crisis_advice": forms.Textarea({"rows": 4}), "answers_read": forms.Textarea({"rows": 2})}

    def __init__(self, data: Any, site: Site) -> None:
        super().__init__(data, instance=site)
        staff = site.staff(Permission.HANDLE_ALERTS).order_by("last_name", "username")
        for name, label in (("duty_clinician", _("Duty clinician")), ("deputy", _("Deputy"))):
            self.fields[name] = StaffField(staff, label=label, required=False, empty_label=_("Nobody"))

    def clean(self) -> dict[str, Any]:
        super().clean()
        values = self.cleaned_data
        if values.get("deputy") and values["deputy"] == values.get("duty_clinician"):
            self.add_error("deputy", _("The deputy must be someone other than the duty clinician."))
        for name in ("crisis_advice", "answers_read"):
            if self.initial[name] and values.get(name) == "":
                self.add_error(name, _("Patients may hold links that show this, so it cannot be left empty."))
        return values


class ScheduleForm(forms.ModelForm):
    instrument = forms.ChoiceField(
        label=_("Questionnaire or test"), choices=[(key, each.label) for key, each in INSTRUMENTS.items()]
    )
    condition = forms.ChoiceField(
        label=_("For patients with"), choices=[("", _("Any condition or none")), *CONDITIONS.items()], required=False
    )

    class Meta:
        model = Schedule
        fields = ["instrument", "condition", "every_months", "in_remission_only", "by_email"]

    def clean(self) -> dict[str, Any]:
        super().clean()
        values = self.cleaned_data
        if values.get("by_email") and "instrument" in values and not INSTRUMENTS[values["instrument"]].self_report:
            self.add_error("by_email", _("Patients cannot give this one themselves."))
        return values


class WordingForm(forms.Form):
    """A licensed instrument as printed: each item's text, its answers from top to bottom, and which way they score."""

    licensed = forms.BooleanField(label=_("This site holds a licence that covers this use"))
    instructions = forms.CharField(label=_("Instructions"), max_length=2000, widget=forms.Textarea({"rows": 3}))

    def __init__(self, data: Any, instrument: Instrument, stored: Wording | None) -> None:
        super().__init__(
            data, initial={"licensed": bool(stored), "instructions": stored.instructions if stored else ""}
        )
        self.items = [item for item in instrument.items if item.role == "answer"]
        for item in self.items:
            saved: dict[str, Any] = stored.items[item.key] if stored else {"text": "", "options": []}
            descending = saved["options"][0][0] > 0 if stored else item.printed_descending
            self.fields[f"{item.key}_text"] = forms.CharField(label=item.label, max_length=500, initial=saved["text"])
            self.fields[f"{item.key}_options"] = forms.CharField(
                label=_("Its answers as printed, one to a line"),
                max_length=1000,
                initial="\n".join(label for _score, label in saved["options"]),
                widget=forms.Textarea({"rows": len(item.options)}),
            )
            self.fields[f"{item.key}_first"] = forms.TypedChoiceField(
                label=_("The first answer scores"),
                choices=[(int(score), f"{score:g}") for score in (item.minimum, item.maximum)],
                coerce=int,
                initial=int(item.maximum if descending else item.minimum),
            )

    def rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{item.key}_{part}"] for part in ("text", "options", "first")] for item in self.items]

    def clean(self) -> dict[str, Any]:
        values, items = self.cleaned_data, {}
        for item in self.items:
            labels = [line.strip() for line in values.get(f"{item.key}_options", "").splitlines() if line.strip()]
            scores = sorted((option.value for option in item.options), reverse=bool(values.get(f"{item.key}_first")))
            if labels and len(labels) != len(scores):
                self.add_error(f"{item.key}_options", _("Give exactly {count} answers.").format(count=len(scores)))
            items[item.key] = {
                "text": values.get(f"{item.key}_text"),
                "options": list(zip(scores, labels, strict=False)),
            }
        return values | {"items": items}
