from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from exchange.exporting.formats import ALL, FORMATS
from exchange.exporting.tables import catalogue
from exchange.exporting.tokens import LONGEST_DAYS, USUAL_DAYS
from exchange.models import Project
from exchange.models.projects import fit_for_addresses
from registry.details import CONDITIONS
from registry.forms import DayField
from registry.instruments import INSTRUMENTS
from registry.models import Site, User
from registry.permissions import Permission


def _table_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in catalogue(identified=False)]


class ProjectForm(forms.ModelForm):
    members = forms.ModelMultipleChoiceField(
        User.objects.filter(is_researcher=True, is_active=True),
        label=_("Members"),
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text=_("Only users who are researchers can be members."),
    )
    sites = forms.ModelMultipleChoiceField(
        Site.objects.all(), label=_("Sites"), widget=forms.CheckboxSelectMultiple({"class": "in-columns"})
    )
    every_site = forms.BooleanField(
        label=_("All of these sites"), required=False, help_text=_("A site that joins later is not included.")
    )
    tables = forms.MultipleChoiceField(
        label=_("Tables"),
        choices=_table_choices,
        widget=forms.CheckboxSelectMultiple({"class": "in-columns"}),
        help_text=_("The table “visits” has every score. Each instrument’s own table adds its items."),
    )
    ends_on = DayField(label=_("Last day of access"))

    class Meta:
        model = Project
        fields = [
            "title",
            "name",
            "ends_on",
            "members",
            "sites",
            "every_site",
            "tables",
            "months_between_snapshots",
            "is_live",
            "is_closed",
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["sites"].required = not self["every_site"].value()
        if self.instance.pk:
            # Scripts and the audit trail know the project by it.
            self.fields["name"].disabled = True
        else:
            del self.fields["is_closed"]

    def clean_sites(self) -> Any:
        return Site.objects.all() if self["every_site"].value() else self.cleaned_data["sites"]

    def clean_ends_on(self) -> Any:
        if "ends_on" in self.changed_data and self.cleaned_data["ends_on"] < timezone.localdate():
            raise forms.ValidationError(_("This day has passed."))
        return self.cleaned_data["ends_on"]


class SnapshotForm(forms.Form):
    name = forms.CharField(label=_("Name of a new snapshot"), max_length=40, validators=[fit_for_addresses])

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.project = project

    def clean_name(self) -> str:
        if self.project.snapshots.ready().filter(name=self.cleaned_data["name"]).exists():
            raise forms.ValidationError(_("There is already a snapshot of this name, and a snapshot never changes."))
        return str(self.cleaned_data["name"])


class DownloadForm(forms.Form):
    snapshot = forms.ChoiceField(label=_("Data"))
    table = forms.ChoiceField(label=_("Table"))
    format = forms.ChoiceField(label=_("Format"), choices=[(name, each.label) for name, each in FORMATS.items()])
    site = forms.ChoiceField(label=_("Site"), required=False)
    condition = forms.ChoiceField(label=_("Condition"), required=False, choices=[("", _("Any")), *CONDITIONS.items()])
    instrument = forms.ChoiceField(
        label=_("Instrument"),
        required=False,
        choices=[("", _("Any")), *((key, instrument.label) for key, instrument in INSTRUMENTS.items())],
    )

    def __init__(self, project: Project, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        fields["snapshot"].choices = [
            *([("", _("Live data"))] if project.is_live else []),
            *((name, name) for name in project.snapshots.ready().values_list("name", flat=True)),
        ]
        fields["snapshot"].required = False
        fields["table"].choices = [
            (ALL, _("All tables")),
            *((name, name) for name in project.tables),
        ]
        fields["site"].choices = [("", _("Any")), *project.sites.values_list("code", "name")]


class TokenForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=80, help_text=_("Say where it will be used, such as “my laptop”.")
    )
    purpose = forms.ChoiceField(label=_("What it opens"), widget=forms.RadioSelect)
    sites = forms.ModelMultipleChoiceField(
        Site.objects.none(), label=_("Sites, for a site’s systems"), required=False, widget=forms.CheckboxSelectMultiple
    )
    days = forms.IntegerField(
        label=_("Days until it expires"),
        min_value=1,
        max_value=LONGEST_DAYS,
        initial=USUAL_DAYS,
        widget=forms.NumberInput({"class": "short"}),
    )

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        fields: dict[str, Any] = self.fields
        self.projects = {f"project-{project.pk}": project for project in Project.objects.open_to(user)}
        self.purposes: list[tuple[str, Any]] = [(key, project.title) for key, project in self.projects.items()]
        fields["sites"].queryset = managed = Site.objects.open_to(user, Permission.MANAGE_SITE)
        if managed:
            self.purposes.append(("sites", _("A site’s systems: write records, and read them identified as FHIR")))
        else:
            del fields["sites"]
        if user.is_administrator:
            self.purposes.append(("refits", _("Starting and watching refits")))
        fields["purpose"].choices = self.purposes
        if len(self.purposes) == 1:
            fields["purpose"].initial = self.purposes[0][0]
        if len(managed) == 1:
            fields["sites"].initial = managed

    def clean(self) -> None:
        if self.cleaned_data.get("purpose") != "sites":
            self.cleaned_data["sites"] = []
        elif not self.cleaned_data.get("sites"):
            self.add_error("sites", _("Choose at least one site."))
