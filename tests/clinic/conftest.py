import pytest

from registry.permissions import Role
from tests.factories import make_patient, make_site, make_user


@pytest.fixture
def site(db):
    return make_site()


@pytest.fixture
def patient(site):
    return make_patient(site, "A-1", family_name="Example")


@pytest.fixture
def clinician(client, site):
    """A client that is signed in as a clinician at the site."""
    client.force_login(make_user(Role.CLINICIAN, site))
    return client
