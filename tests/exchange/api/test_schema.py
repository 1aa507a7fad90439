"""Schemathesis sends valid and invalid requests made from the schema, and checks each answer against it."""

import os
from contextlib import suppress
from unittest import SkipTest

import pytest
import schemathesis
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis.specs.openapi.checks import positive_data_acceptance

from exchange.api import base
from exchange.exporting.tables import catalogue
from registry.permissions import Role
from tests.exchange.researching import Api, Study, awkward_registry
from tests.factories import make_user

EXAMPLES = int(os.environ.get("API_EXAMPLES", "3"))


@pytest.fixture
def application(db, monkeypatch):
    """The real WSGI application, inside the test's transaction."""
    monkeypatch.setattr(base, "REQUESTS_PER_MINUTE", 10**6)
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


def test_schemathesis_finds_no_fault(application):
    site = awkward_registry().site
    study, system = (
        Study(tables=["patients", "visits", "model_versions"]),
        Api(make_user(Role.SITE_MANAGER, site), sites=[site]),
    )
    holders = {"Site": system, "FHIR": system, "Refits": Api(make_user(is_administrator=True))}
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application)
    schema.validate()
    # The other tables share their code with these.
    skipped = {f"/api/v1/{table}/" for table in catalogue(identified=False) if table not in study.project.tables}
    operations = [each.ok() for each in schema.get_all_operations() if each.ok().path not in skipped]
    assert len(operations) > 25

    for operation in operations:
        holder = holders.get(operation.tags[0], study)
        headers = {"Authorization": f"Bearer {holder.secret}"}
        statuses = [status for mode in schemathesis.GenerationMode for status in check(operation, mode, headers)]
        assert set(statuses) - {401, 403}, operation.label


def check(operation, mode, headers):
    statuses = []

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(case=operation.as_strategy(generation_mode=mode))
    def send(case):
        # No schema can say which cursors, sites or patients exist, so a well-formed request may be refused.
        statuses.append(case.call_and_validate(headers=headers, excluded_checks=[positive_data_acceptance]).status_code)

    # An operation without parameters has no invalid request.
    with suppress(Unsatisfiable, SkipTest):
        send()
    return statuses
