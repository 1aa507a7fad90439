"""Lets Django empty the database after a transactional test, which the append-only triggers would refuse."""

import pytest
from django.test import TransactionTestCase


@pytest.fixture(autouse=True, scope="session")
def flush_past_the_guards():
    from registry.guards import drop_guards

    flush = TransactionTestCase._fixture_teardown

    def unguarded_flush(test):
        drop_guards()  # The flush ends with post_migrate, which installs them again.
        flush(test)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", unguarded_flush)
        yield
