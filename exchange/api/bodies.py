"""What a site's system sends, and what it gets back."""

import math
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from exchange.api.base import Strict
from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE

MOST_RESPONSES = 1000
MOST_DETAILS = 500
_WORDS = {"unable": UNABLE, "not_done": NOT_DONE, None: math.nan}
_LARGEST_ANSWER = 1e9
_ITEMS = "; ".join(f"{key}: {', '.join(instrument.columns)}" for key, instrument in INSTRUMENTS.items())
_VALUES = "; ".join(f"{key}: {', '.join(kind.values)}" for key, kind in DETAIL_KINDS.items())


class Text(serializers.CharField):
    """Only text: an identifier sent as a number has already lost its leading zeros."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class Boolean(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid")
        return data


class Day(serializers.DateField):
    def __init__(self, **options: Any) -> None:
        super().__init__(input_formats=["%Y-%m-%d"], **options)


class DetailBody(Strict):
    kind = serializers.ChoiceField(list(DETAIL_KINDS))
    value = Text(max_length=32, help_text=f"By kind. {_VALUES}.")
    starts_on = Day(required=False, allow_null=True)
    ends_on = Day(required=False, allow_null=True)


class SiteBody(Strict):
    site = Text(max_length=32, required=False, help_text="The site’s code, if the token has several sites.")


class PatientBody(SiteBody):
    patient_id = Text(max_length=64, help_text="The site’s own identifier.")
    given_name = Text(max_length=100, required=False, allow_blank=True)
    family_name = Text(max_length=100, required=False, allow_blank=True)
    birth_date = Day(required=False, allow_null=True)
    email = Text(max_length=254, required=False, allow_blank=True)
    details = serializers.ListField(child=DetailBody(), required=False, max_length=MOST_DETAILS)
    reason = Text(max_length=2000, required=False, help_text="Why something that is stored should change.")


_ANSWER = {"anyOf": [{"type": "number", "nullable": True}, {"type": "string", "enum": ["unable", "not_done"]}]}


@extend_schema_field({"type": "object", "additionalProperties": _ANSWER, "example": {"phq1": 2, "phq2": 1}})
class Answers(serializers.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> dict[str, float]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Give an object with a value for each item.")
        for value in data.values():
            is_number = type(value) in (int, float) and abs(value) < _LARGEST_ANSWER
            if not is_number and value not in list(_WORDS):
                raise serializers.ValidationError('An answer is a number, "unable", "not_done" or null.')
        return {key: _WORDS[value] if value in _WORDS else float(value) for key, value in data.items()}


class ResponseBody(Strict):
    patient_id = Text(max_length=64)
    instrument = serializers.ChoiceField(list(INSTRUMENTS))
    date = Day()
    answers = Answers(help_text=f"By item; one that is left out is blank. {_ITEMS}.")
    scheduled = Boolean(required=False, allow_null=True)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        instrument = INSTRUMENTS[attrs["instrument"]]
        if not attrs["answers"].keys() <= instrument.columns.keys():
            raise serializers.ValidationError({"answers": f"The items are {', '.join(instrument.columns)}."})
        return attrs


class ResponsesBody(SiteBody):
    responses = serializers.ListField(child=ResponseBody(), min_length=1, max_length=MOST_RESPONSES)
    reason = Text(max_length=2000, required=False, help_text="Makes these corrections of their visits’ responses.")


class PatientSaved(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="The id of the FHIR Patient.")
    enrolled = serializers.BooleanField(help_text="False if the patient was known already.")
    details_saved = serializers.IntegerField()


class ResponseSaved(serializers.Serializer[Any]):
    outcome = serializers.ChoiceField(["stored", "stored_beside", "corrected", "unchanged"])
    scores = serializers.DictField(child=serializers.FloatField(allow_null=True))
    self_harm = serializers.BooleanField(help_text="PHQ-9 item 9 is above zero.")


class ResponsesSaved(serializers.Serializer[Any]):
    responses = ResponseSaved(many=True)
