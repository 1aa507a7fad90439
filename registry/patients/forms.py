from dataclasses import asdict
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from registry.details import CONDITIONS, DETAIL_KINDS
from registry.forms import DayField, ReasonField
from registry.models import Patient, Site, User
from registry.search import identify
from registry.writing import DetailRow, IdentityRow


class IdentityForm(forms.Form):
    identifier = forms.CharField(label=_("Identifier at the site"), max_length=64)
    given_name = forms.CharField(label=_("Given name"), max_length=100, required=False)
    family_name = forms.CharField(label=_("Family name"), max_length=100, required=False)
    birth_date = DayField(label=_("Date of birth"), required=False)
    email = forms.EmailField(label=_("E-mail address"), max_length=254, required=False)

    def identity(self) -> IdentityRow:
        return IdentityRow(**{name: self.cleaned_data[name] for name in IdentityRow.__slots__})


class IdentityCorrectionForm(IdentityForm):
    reason = ReasonField(label=_("Reason for the correction"))
    # The number of former identities when the form was shown, which tells whether a colleague has saved since.
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: Any, patient: Patient) -> None:
        initial = asdict(IdentityRow.of(patient.identity)) | {"revision": patient.former_identities.count()}
        super().__init__(data, initial=initial)


class EnrolmentForm(IdentityForm):
    site = forms.ModelChoiceField(Site.objects.none(), label=_("Site"))
    conditions = forms.MultipleChoiceField(
        label=_("Conditions"), choices=list(CONDITIONS.items()), required=False, widget=forms.CheckboxSelectMultiple
    )
    ms_diagnosed_on = DayField(label=_("MS diagnosed on"), required=False)
    permissions_on = DayField(label=_("Asked on"), required=False, help_text=_("Today, if left blank."))
    not_a_duplicate = forms.BooleanField(label=_("This is a different person"), required=False)

    STATES = [kind for kind in DETAIL_KINDS.values() if kind.shape == "state" and kind.group != "follow_up"]

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data)
        sites = Site.objects.open_to(user)
        self.fields["site"] = forms.ModelChoiceField(
            sites, label=_("Site"), empty_label=None if len(sites) == 1 else "—"
        )
        self.fields["identifier" if len(sites) == 1 else "site"].widget.attrs["autofocus"] = not self.is_bound
        for kind in self.STATES:
            unknown = str(_("Not recorded"))
            if kind.default:
                unknown = _("Not asked (counts as {value})").format(value=kind.values[kind.default].lower())
            self.fields[kind.key] = forms.ChoiceField(
                label=kind.label, choices=[("", unknown), *kind.values.items()], required=False
            )

    def groups(self) -> dict[str, list[forms.BoundField]]:
        names = {kind.group for kind in self.STATES}
        return {name: [self[kind.key] for kind in self.STATES if kind.group == name] for name in names}

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        if (values.get("ms_type") or values.get("ms_diagnosed_on")) and "ms" not in values.get("conditions", []):
            self.add_error("conditions", _("Tick multiple sclerosis, or clear its type and date."))
        for name in ("ms_diagnosed_on", "permissions_on"):
            day, born = values.get(name), values.get("birth_date")
            if day and "site" in values and not (born or day) <= day <= values["site"].today():
                self.add_error(name, _("This must lie between the patient’s birth and today."))
        return values

    def details(self, patient_id: int) -> list[DetailRow]:
        values = self.cleaned_data
        asked_on = values["permissions_on"] or values["site"].today()
        conditions = [
            DetailRow(patient_id, "condition", condition, values["ms_diagnosed_on"] if condition == "ms" else None)
            for condition in values["conditions"]
        ]
        return conditions + [
            DetailRow(patient_id, kind.key, values[kind.key], asked_on if kind.dated == "required" else None)
            for kind in self.STATES
            if values[kind.key]
        ]


class MergeForm(forms.Form):
    duplicate = forms.CharField(label=_("Identifier of the duplicate record"), max_length=64)
    reason = ReasonField()

    def __init__(self, data: Any, patient: Patient) -> None:
        super().__init__(data)
        self.patient = patient

    def clean_duplicate(self) -> Patient:
        identifier = self.cleaned_data["duplicate"]
        pk = identify(self.patient.site, [identifier]).patients.get(identifier)
        if pk is None:
            raise forms.ValidationError(_("No patient at this site has this identifier."))
        if pk == self.patient.pk:
            raise forms.ValidationError(_("That identifier leads to this record already."))
        return Patient.objects.select_related("identity").get(pk=pk)


class TransferForm(forms.Form):
    site = forms.ModelChoiceField(Site.objects.none())
    identifier = forms.CharField(label=_("Identifier at that site"), max_length=64)
    reason = ReasonField()

    def __init__(self, data: Any, patient: Patient) -> None:
        super().__init__(data)
        others = Site.objects.exclude(pk=patient.site_id)
        self.fields["site"] = forms.ModelChoiceField(others, label=_("To the site"), empty_label="—")
