"""Short ways to give a patient a history. Days are counted back from today."""

from datetime import timedelta

from django.utils import timezone
from django.utils.html import strip_tags

from tests.factories import add_response


def ago(days):
    return timezone.localdate() - timedelta(days)


def answers_summing_to(total, items=8):
    return [(total + position) // items for position in range(items)][::-1]


def add_phq9(patient, days_ago, total, item_9=0, **options):
    return add_response(patient, "phq9", ago(days_ago), [*answers_summing_to(total - item_9), item_9], **options)


def add_totals(patient, totals, **options):
    for days_ago, total in totals.items():
        add_phq9(patient, days_ago, total, **options)


def words(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text).split())
