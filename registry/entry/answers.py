"""The form for one instrument, made from its declaration. Staff and patients answer through the same one."""

import math
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from registry.instruments import NOT_DONE, Instrument, Item, describe
from registry.instruments.instrument import Floats
from registry.instruments.validation import answer_faults, read_answer, refusal
from registry.models import Site, Wording

# Beyond this, a list is easier to use than a row of buttons.
MAX_BUTTONS = 7


class AnswerField(forms.CharField):
    def __init__(self, item: Item, **options: Any) -> None:
        super().__init__(label=item.label, required=False, **options)
        self.item = item

    def clean(self, value: Any) -> float:
        try:
            return read_answer(self.to_python(value) or "")
        except ValueError:
            raise forms.ValidationError(refusal(self.item, f"“{value[:20]}”")) from None


@dataclass(frozen=True)
class Question:
    """An item as a row of buttons: each option is its score, its words, and whether it is chosen."""

    field: forms.BoundField
    item: Item
    text: str
    options: list[tuple[str, str, bool]]
    counts: bool


class AnswersForm(forms.Form):
    """`stored` are the answers being corrected. Once valid, `answers` is a matrix of one row."""

    def __init__(
        self,
        data: Any,
        instrument: Instrument,
        *,
        site: Site,
        wording: Wording | None = None,
        stored: Floats | None = None,
        for_patient: bool = False,
    ) -> None:
        super().__init__(data, prefix=instrument.key, use_required_attribute=False)
        self.instrument, self.wording, self.stored = instrument, wording, stored
        if stored is None:
            # The page says which form it showed, since the site may have switched while it was open.
            shown = self.data.get(self.add_prefix("length"))
            short = shown == "short" if shown else site.uses_short_forms
            self.omitted = instrument.short_form_omits if short else ()
        else:
            self.omitted = tuple(
                key for key in instrument.short_form_omits if stored[0, instrument.columns[key]] == NOT_DONE
            )
            self.initial = dict(zip(instrument.columns, map(describe, stored[0].tolist()), strict=True))
        self.items = [
            item
            for item in instrument.items
            if item.key not in self.omitted and not (for_patient and item.role == "total")
        ]
        for item in self.items:
            self.fields[item.key] = AnswerField(item, widget=None if _has_buttons(item) else _widget(item))
        if any(item.query_below for item in self.items):
            self.fields["confirmed"] = forms.BooleanField(label=_("These times are right"), required=False)
        self.answers = instrument.row({})
        self.queried = False

    def clean(self) -> dict[str, Any]:
        typed = {item.key: self.cleaned_data.get(item.key, math.nan) for item in self.items}
        self.answers = self.instrument.row(typed | dict.fromkeys(self.omitted, NOT_DONE))
        for fault in answer_faults(self.instrument, self.answers):
            self.add_error(fault.field, fault.message)
        for item in self.items:
            unusual = item.query_below and 0 < typed[item.key] < item.query_below
            if unusual and self[item.key].data != self.initial.get(item.key):
                self.queried = True
                if not self.cleaned_data.get("confirmed"):
                    message = _("Under {limit} seconds is unusually fast. Correct it, or confirm it below.")
                    self.add_error(item.key, message.format(limit=item.query_below))
        if not self.errors and not self.is_answered and any(map(math.isfinite, typed.values())):
            self.add_error(None, _("The {instrument} has no result.").format(instrument=self.instrument.label))
        return self.cleaned_data

    @property
    def is_answered(self) -> bool:
        return bool(self.instrument.is_response(self.answers)[0])

    @property
    def reports_self_harm(self) -> bool:
        return bool(self.instrument.reports_self_harm(self.answers)[0])

    @property
    def instructions(self) -> str:
        return self.wording.instructions if self.wording else self.instrument.instructions

    def questions(self) -> list[Question]:
        summed = {key for scale in self.instrument.scales.values() for key in scale.items}
        questions = []
        for item in filter(_has_buttons, self.items):
            licensed = self.wording.items.get(item.key, {}) if self.wording else {}
            options = licensed.get("options") or [(option.value, option.label) for option in item.options]
            field = self[item.key]
            buttons = [(describe(score), label, describe(score) == field.value()) for score, label in options]
            questions.append(Question(field, item, licensed.get("text", item.wording), buttons, item.key in summed))
        return questions

    def typed_fields(self) -> list[forms.BoundField]:
        return [self[item.key] for item in self.items if not _has_buttons(item) and item.role != "total"]

    def total_fields(self) -> list[forms.BoundField]:
        return [self[item.key] for item in self.items if item.role == "total"]

    def has_total(self) -> bool:
        return any(field.value() for field in self.total_fields())

    def has_content(self) -> bool:
        return bool(self.errors) or any(self[item.key].value() for item in self.items)


def _has_buttons(item: Item) -> bool:
    return item.role == "answer" and 0 < len(item.options) <= MAX_BUTTONS


def _widget(item: Item) -> forms.Widget:
    if item.options:
        choices = [(describe(option.value), option.label or describe(option.value)) for option in item.options]
        statuses = [(describe(NOT_DONE), _("not done"))] if item.can_be_not_done else []
        return forms.Select(choices=[("", "—"), *choices, *statuses])
    return forms.TextInput({"class": "short", "autocomplete": "off"})
