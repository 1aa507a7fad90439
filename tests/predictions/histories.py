"""Patients whose histories are written in days from one start."""

from datetime import date, timedelta

import numpy as np
from django.utils import timezone

from predictions.records import SCORING_KINDS, Records
from predictions.risk import Assessment, Models
from registry.reading import read_details, read_patients, read_responses
from tests.factories import add_detail, add_response, make_patient

START = date(2020, 1, 1)


def day(number):
    return None if number is None else START + timedelta(number)


def patient_with(phq9, *, gad7=(), details=(), site=None, born=date(1980, 1, 1)):
    """`phq9` and `gad7` map days to totals; each detail is a kind, a value and up to two days."""
    patient = make_patient(site, birth_date=born)
    for instrument, totals in (("phq9", phq9), ("gad7", gad7)):
        for number, total in dict(totals).items():
            add_response(patient, instrument, day(number), {f"{instrument}_total": total})
    for kind, value, *days in details:
        add_detail(patient, kind, value, *map(day, days))
    return patient


def assess(ids=None, *, today=None, models=None):
    """These patients, or everyone, as a chart or a worklist reads them."""
    patients = read_patients()
    patients = patients[np.isin(patients.id, patients.id if ids is None else ids)]
    forms, details = read_responses(["phq9", "gad7"], patients.id), read_details(SCORING_KINDS, patients.id)
    records = Records(patients, forms["phq9"], forms["gad7"], details, today or timezone.localdate())
    return Assessment(records, models or Models.active())
