"""A whole visit on one form: what changed, what clashes with a colleague's work, and saving it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from django import forms
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from registry.entry.answers import AnswersForm
from registry.forms import DayField, ReasonField, refusals_on
from registry.history import answer_text, newest_revision
from registry.instruments import INSTRUMENTS
from registry.instruments.validation import without_redundant_totals
from registry.models import Patient, Registry, Response, Source, User
from registry.writing import ResponseBatch, change

SCHEDULED = {"yes": True, "no": False, "": None}
REPLACE, KEEP, BOTH = "replace", "keep", "both"


@dataclass
class Section:
    """One instrument. `stored` is the revision that the user began from; `rival` is one that they had not seen."""

    form: AnswersForm
    stored: Response | None
    rival: Response | None = None

    def matches(self, response: Response) -> bool:
        answers = without_redundant_totals(self.form.instrument, self.form.answers)
        return not response.voided and np.array_equal(answers, response.answers, equal_nan=True)

    def comparison(self) -> Iterator[tuple[str, str, str]]:
        assert self.rival
        for item, theirs, mine in zip(
            self.form.instrument.items, self.rival.answers[0], self.form.answers[0], strict=True
        ):
            if not (np.isnan(theirs) and np.isnan(mine)):
                yield item.label, answer_text(item, theirs), answer_text(item, mine)

    def resolutions(self) -> list[tuple[str, Any]]:
        keep = _("Keep the stored one, and drop mine")
        if self.form.reports_self_harm:
            keep = _("Keep the stored one, and drop mine: the self-harm that mine reports will then open no alert")
        choices = [(REPLACE, _("Replace the stored one with mine")), (KEEP, keep)]
        return choices if self.stored else [*choices, (BOTH, _("Keep both: they are two forms from the same day"))]

    @property
    def resolution(self) -> str:
        """What the user chose about this very rival; a choice about an earlier one does not count."""
        choice = self.form.data.get(f"resolve-{self.rival.pk}", "") if self.rival else ""
        return choice if choice in dict(self.resolutions()) else ""


class VisitForm(forms.Form):
    taken_on = DayField(label=_("Date of the visit"))
    scheduled = forms.ChoiceField(
        label=_("Kind of visit"),
        required=False,
        choices=[("yes", _("Scheduled")), ("no", _("Unscheduled")), ("", _("Not known"))],
    )
    reason = ReasonField(label=_("Reason for the correction"), required=False)

    def __init__(self, data: Any, *, patient: Patient, day: date, stored: list[Response]) -> None:
        known = next((each.scheduled for each in stored if each.scheduled is not None), None if stored else True)
        initial = {"taken_on": day, "scheduled": next(word for word, value in SCHEDULED.items() if value is known)}
        super().__init__(data, initial=initial)
        self.patient = patient
        wordings = {wording.instrument: wording for wording in patient.site.wordings.all()}
        begun_from = {response.instrument: response for response in stored}
        self.sections = []
        for key, instrument in INSTRUMENTS.items():
            response = begun_from.get(key)
            answers = response.answers if response else None
            form = AnswersForm(data, instrument, site=patient.site, wording=wordings.get(key), stored=answers)
            self.sections.append(Section(form, response))

    def is_valid(self) -> bool:
        return all([super().is_valid(), *(section.form.is_valid() for section in self.sections)])

    @property
    def conflicts(self) -> list[Section]:
        return [section for section in self.sections if section.rival]

    @property
    def corrects(self) -> bool:
        return any(section.stored or section.rival for section in self.sections)

    @transaction.atomic
    def save(self, *, by: User) -> bool:
        """Store what changed. If anything stands in the way, store nothing, and leave it on the form."""
        Registry.lock()
        writes = [write for section in self.sections if (write := self._write_for(section))]
        if not any(section.stored or section.form.is_answered for section in self.sections):
            self.add_error(None, _("Nothing has been entered."))
        if any(section.rival and not section.resolution for section in self.sections):
            self.add_error(None, _("Other answers are stored for this visit. Compare them with yours, and choose."))
        if self.errors:
            return False
        reason = self.cleaned_data["reason"]
        with refusals_on(self), change(by=by, source=Source.FORM, reason=reason) as draft:
            for batch, beside_others in writes:
                draft.add_responses(batch, beside_others=beside_others)
        return not self.errors

    def _write_for(self, section: Section) -> tuple[ResponseBatch, bool] | None:
        form, stored, day = section.form, section.stored, self.cleaned_data["taken_on"]
        scheduled = SCHEDULED[self.cleaned_data["scheduled"]]
        if not form.is_answered:
            if stored:
                message = _("To remove the {instrument}, void it from its history.")
                self.add_error(None, message.format(instrument=form.instrument.label))
            return None
        if stored and section.matches(stored) and day == stored.taken_on and "scheduled" not in self.changed_data:
            return None
        if stored:
            standing = [newest_revision(stored)]
        else:
            standing = list(self.patient.responses.current().filter(instrument=form.instrument.key, taken_on=day))
        replaces = stored
        if standing and standing != [stored]:
            # The same answers, saved by a double click or by a colleague, are nothing new.
            same = [each for each in standing if section.matches(each) and each.taken_on == day]
            if same and (not stored or same[0].scheduled == scheduled):
                return None
            section.rival = standing[-1]
            if section.rival.patient_id != self.patient.pk:
                section.rival = None
                self.add_error(None, _("This visit has been moved to another record."))
            if section.resolution not in (REPLACE, BOTH):
                return None
            replaces = section.rival if section.resolution == REPLACE else None
        batch = ResponseBatch(
            form.instrument,
            patient=self.patient.pk,
            taken_on=day,
            answers=form.answers,
            scheduled=scheduled,
            replaces=replaces.pk if replaces else 0,
        )
        return batch, bool(section.rival and not replaces)
