from collections.abc import Iterator
from datetime import date
from functools import cache
from itertools import groupby
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from exchange.files import limits
from exchange.files.errors import UnreadableFileError
from exchange.importing import dates
from exchange.importing.mapping import Mapping, Path
from exchange.importing.report import Report
from exchange.importing.targets import IGNORE, TARGETS
from exchange.models.imports import SavedMapping
from registry.models import Site

# An answer may be the empty text, which a form would take for no answer.
_NOTHING = "(nothing)"

_READING_CHOICES: dict[str, tuple[Any, list[tuple[str, Any]]]] = {
    "date_order": (
        _("Order of dates"),
        [
            (dates.DAY_FIRST, _("Day first")),
            (dates.MONTH_FIRST, _("Month first")),
            (dates.YEAR_FIRST, _("Year first")),
        ],
    ),
    "coding": (_("Questionnaires are coded"), [("0-3", _("From 0 to 3")), ("1-4", _("From 1 to 4"))]),
    "hads": (_("HADS columns hold"), [("scores", _("Scores")), ("positions", _("Box positions"))]),
    "other_sites": (_("Rows of sites that are not yours"), [("skip", _("Leave them out"))]),
    "same_day": (_("Two different forms on one day"), [("keep", _("Keep both"))]),
}


class UploadForm(forms.Form):
    file = forms.FileField(
        label=_("File"),
        help_text=_("CSV, TSV, Excel, SPSS, Stata, SAS or FHIR, just as the other system saved it."),
    )
    site = forms.ModelChoiceField(
        Site.objects.none(), label=_("Site"), required=False, empty_label=_("As the file says")
    )
    mapping = forms.ModelChoiceField(
        SavedMapping.objects.none(),
        label=_("Saved mapping"),
        required=False,
        empty_label=_("The one saved for these columns, if any"),
    )

    def __init__(self, *args: Any, sites: QuerySet[Site], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, choices in (("site", sites), ("mapping", SavedMapping.objects.filter(site__in=sites))):
            self.fields[name].queryset = choices  # type: ignore[attr-defined]
            if choices.count() < (2 if name == "site" else 1):
                del self.fields[name]

    def clean_file(self) -> UploadedFile:
        try:
            limits.check_size(self.cleaned_data["file"].size, limits.MAX_FILE_BYTES)
        except UnreadableFileError as error:
            raise forms.ValidationError(str(error)) from error
        return self.cleaned_data["file"]

    def chosen_mapping(self) -> dict[str, Any]:
        saved, site = self.cleaned_data.get("mapping"), self.cleaned_data.get("site")
        return (saved.mapping if saved else {}) | ({"site": site.code} if site else {})


class ReviewForm(forms.Form):
    """The questions of a report, its columns and the settings, all of which amend one mapping."""

    reason = forms.CharField(label=_("Why are the file’s values the right ones?"), required=False, max_length=500)
    save_as = forms.CharField(
        label=_("Name under which to save this mapping (optional)"),
        required=False,
        max_length=100,
        help_text=_("The next file with these columns is then read in the same way."),
    )
    # Names the check that the page showed, since fields are numbered by it.
    seen = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, report: Report, mapping: Mapping, sites: QuerySet[Site], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.report, self.mapping = report, mapping
        self._paths: dict[str, Path] = {}
        for at, question in enumerate(report["questions"]):
            self._add(f"question{at}", tuple(question["path"]), _question_field(question))
        choices = {"site": (_("Site of rows that name none"), [(site.code, site.name) for site in sites])}
        for name, (label, options) in (choices | _READING_CHOICES).items():
            initial = mapping.entries.get((name,), "")
            known = [*options, *([(initial, initial)] if initial and initial not in dict(options) else [])]
            field = forms.ChoiceField(label=label, choices=[("", "—"), *known], initial=initial, required=False)
            self._add(name, (name,), field)
        self._answers = [path for path in mapping.entries if path[0] != "columns" and path not in self._paths.values()]
        for at, path in enumerate(self._answers):
            label = f"{' '.join(path).replace('_', ' ', 1)}: {mapping.entries[path] or gettext('left out')}"
            self.fields[f"forget{at}"] = forms.BooleanField(label=label, required=False)

    def _add(self, name: str, path: Path, field: forms.Field) -> None:
        self.fields[name], self._paths[name] = field, path

    def questions(self) -> list[forms.BoundField]:
        return [self[name] for name in self._paths if name.startswith("question")]

    def settings(self) -> list[forms.BoundField]:
        return [self[name] for name in self._paths if not name.startswith("question")]

    def earlier_answers(self) -> list[forms.BoundField]:
        return [self[f"forget{at}"] for at in range(len(self._answers))]

    def column_rows(self, numbered: list[tuple[int, Report]]) -> Iterator[Report]:
        for at, column in numbered:
            chosen = self.data.get(f"column{at}", column["target"] or IGNORE)
            value = format_html('value="{}"', chosen)
            options = mark_safe(_target_options().replace(value, f"{value} selected"))
            yield column | {"at": at, "options": options, "visit": self.data.get(f"visit{at}", column["visit"])}

    def amended_mapping(self) -> Mapping:
        """Raises MappingError."""
        mapping = Mapping(dict(self.mapping.entries))
        for at, path in enumerate(self._answers):
            if self.cleaned_data[f"forget{at}"]:
                del mapping.entries[path]
        for name, path in sorted(self._paths.items(), key=lambda entry: entry[0].startswith("question")):
            answer = self.cleaned_data[name]
            if answer:
                mapping.set(path, answer.isoformat() if isinstance(answer, date) else answer.replace(_NOTHING, ""))
            elif not name.startswith("question"):
                mapping.entries.pop(path, None)
        for at, column in enumerate(self.report["columns"]):
            shown = (column["target"] or IGNORE, column["visit"])
            target, visit = self.data.get(f"column{at}", shown[0]), self.data.get(f"visit{at}", shown[1]).strip()
            if (target, visit) != shown:
                mapping.set(("columns", column["key"]), f"{target}@{visit}" if visit and target != IGNORE else target)
        return mapping


def _question_field(question: Report) -> forms.Field:
    if not question["options"]:
        widget = forms.DateInput({"type": "date"})
        return forms.DateField(label=question["text"], required=False, widget=widget, input_formats=["%Y-%m-%d"])
    choices = [(answer or _NOTHING, reading) for answer, reading in question["options"].items()]
    if len(choices) > 6:
        return forms.ChoiceField(label=question["text"], choices=[("", "—"), *choices], required=False)
    return forms.ChoiceField(label=question["text"], choices=choices, widget=forms.RadioSelect, required=False)


def _target_options() -> SafeString:
    return format_html('<option value="{}">{}</option>{}', IGNORE, gettext("Do not keep"), _grouped_targets())


@cache
def _grouped_targets() -> SafeString:
    """Rendered once: a page has a long list of these for every column."""
    order = list(dict.fromkeys(target.group for target in TARGETS.values()))
    targets = sorted(TARGETS.values(), key=lambda target: order.index(target.group))
    groups = (
        (group, format_html_join("", '<option value="{}">{}</option>', ((each.key, each.label) for each in members)))
        for group, members in groupby(targets, lambda target: target.group)
    )
    return format_html_join("", '<optgroup label="{}">{}</optgroup>', groups)
