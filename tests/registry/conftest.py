import pytest

from registry.permissions import Role
from tests.factories import make_patient, make_site, make_user


@pytest.fixture
def site(db):
    """A site that is ready for alerts and self-report."""
    site = make_site(crisis_advice="Call the crisis line on 0000.", answers_read="We read answers on weekdays.")
    site.duty_clinician, site.deputy = make_user(Role.CLINICIAN, site), make_user(Role.CLINICIAN, site)
    site.save()
    return site


@pytest.fixture
def patient(site):
    return make_patient(site, "0007", family_name="Familyname", given_name="Givenname")


@pytest.fixture
def clerk(client, site):
    user = make_user(Role.DATA_ENTRY, site)
    client.force_login(user)
    return user


@pytest.fixture
def manager(client, site):
    user = make_user(Role.SITE_MANAGER, site)
    client.force_login(user)
    return user
