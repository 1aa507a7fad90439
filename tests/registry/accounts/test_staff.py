import time

import pytest
from django.core.exceptions import PermissionDenied
from django.test import Client
from django.urls import reverse

from exchange.exporting.tokens import find_token, issue_token
from jobs.models import Email
from registry.accounts import staff
from registry.accounts.signals import access_ended
from registry.models import Action, AuditEvent, Patient, Site, User
from registry.permissions import Permission, Role
from tests.factories import make_patient, make_site, make_user
from tests.signing_in import NEW_PASSWORD, PASSWORD, is_in, link_in, set_up_second_factor, sign_in

pytestmark = pytest.mark.django_db
NURSE = {"first_name": "N", "last_name": "Urse", "email": "Nurse@example.org", "roles": [Role.CLINICIAN]}


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def site():
    return make_site()


@pytest.fixture
def manager(site):
    return make_user(Role.SITE_MANAGER, site, password=PASSWORD)


@pytest.fixture
def administrator():
    return make_user(is_administrator=True, password=PASSWORD)


def invite(manager, site, **changes):
    page = browser_of(manager).post(reverse("accounts:site_staff", args=[site.pk]), NURSE | changes)
    assert page.status_code == 302
    return link_in(Email.objects.filter(to="nurse@example.org").latest("pk").body)


def test_an_invitation_leads_to_an_account_once(client, manager, site):
    link = invite(manager, site)
    assert client.get(link).status_code == 200
    client.post(link, NEW_PASSWORD)
    assert not is_in(client)
    set_up_second_factor(client)
    assert is_in(client)
    assert User.objects.get(email="nurse@example.org").can(Permission.VIEW_CHARTS, site)
    assert Client().post(link, NEW_PASSWORD).status_code == 404


def test_an_invitation_dies_when_replaced_and_after_a_week(client, manager, site, monkeypatch):
    first, second = invite(manager, site), invite(manager, site)
    assert [client.get(link).status_code for link in (first, second)] == [404, 200]
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert client.get(second).status_code == 404


def test_inviting_someone_with_an_account_adds_the_role_and_changes_nothing_else(manager, site):
    colleague = make_user(Role.DATA_ENTRY, site, email="nurse@example.org", password=PASSWORD, first_name="Own")
    browser_of(manager).post(reverse("accounts:site_staff", args=[site.pk]), NURSE)
    colleague.refresh_from_db()
    assert {each.role for each in colleague.memberships.all()} == {Role.DATA_ENTRY, Role.CLINICIAN}
    assert (colleague.first_name, colleague.check_password(PASSWORD), Email.objects.count()) == ("Own", True, 0)


def test_only_an_administrator_without_a_mail_server_is_shown_the_link(settings, administrator, manager, site):
    link = invite(manager, site)
    url = reverse("accounts:show_link", args=[User.objects.get(email="nurse@example.org").pk])
    assert browser_of(administrator).post(url).status_code == 302
    settings.OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    assert browser_of(manager).post(url).status_code == 403
    shown = link_in(browser_of(administrator).post(url).context["link"])
    assert Client().get(shown).status_code == Client().get(link).status_code == 200
    assert AuditEvent.objects.filter(detail__what="invitation link shown").count() == 1


def test_a_manager_grants_roles_only_at_their_own_site(manager, site):
    elsewhere, colleague = make_site(), make_user()
    assert browser_of(manager).post(reverse("accounts:site_staff", args=[elsewhere.pk]), NURSE).status_code == 404
    with pytest.raises(PermissionDenied):
        staff.set_site_roles(colleague, elsewhere, [Role.CLINICIAN], by=manager)
    with pytest.raises(PermissionDenied):
        staff.set_registry_roles(colleague, ["administrator"], by=manager)
    invite(manager, site, wide_roles=["administrator"])
    assert not User.objects.filter(is_administrator=True).exists()


def test_removing_a_role_ends_access_and_duty_at_once(manager, site):
    clinician, patient, ended = make_user(Role.CLINICIAN, site), make_patient(site), []
    Site.objects.update(duty_clinician=clinician)
    assert patient in Patient.objects.visible_to(clinician)

    def listen(user, site, **_):
        ended.append((user, site))

    access_ended.connect(listen)
    browser_of(manager).post(reverse("accounts:member", args=[site.pk, clinician.pk]), {"remove": "", **NURSE})
    access_ended.disconnect(listen)
    assert not Patient.objects.visible_to(clinician)
    assert (ended, Site.objects.get().duty_clinician) == ([(clinician, site)], None)
    assert AuditEvent.objects.get(action=Action.ROLE_REMOVED).detail == {"account": clinician.pk, "role": "clinician"}


def test_a_removed_user_is_out_at_once_and_restoring_revives_no_session_or_role(administrator, manager):
    theirs, dormant = browser_of(manager), browser_of(manager)
    browser_of(administrator).post(reverse("accounts:remove_user", args=[manager.pk]))
    assert not is_in(theirs)
    assert sign_in(Client(), manager).status_code == 200
    browser_of(administrator).post(reverse("accounts:reset_user", args=[manager.pk]))
    manager.refresh_from_db()
    assert manager.is_active and not manager.memberships.exists()
    assert not is_in(dormant)


def test_resetting_a_sign_in_ends_that_users_tokens_and_no_others(administrator, manager, site):
    _, theirs = issue_token(owner=manager, name="Feed", sites=[site])
    _, another = issue_token(owner=administrator, name="Refits")
    assert find_token(theirs)
    browser_of(administrator).post(reverse("accounts:reset_user", args=[manager.pk]))
    assert find_token(theirs) is None and find_token(another)


def test_whoever_has_their_sign_in_reset_is_told_who_did_it(administrator, manager):
    browser_of(administrator).post(reverse("accounts:reset_user", args=[manager.pk]))
    mail = Email.objects.get(to=manager.email)
    assert f"{administrator} has reset your moodbase sign-in" in mail.body
    assert Client().get(link_in(mail.body)).status_code == 200


def test_a_user_is_told_of_each_change_to_how_they_sign_in(client, manager, django_capture_on_commit_callbacks):
    sign_in(client, manager)
    with django_capture_on_commit_callbacks(execute=True):
        set_up_second_factor(client)
        client.post(reverse("mfa_generate_recovery_codes"))
    client.post(reverse("account_change_password"), NEW_PASSWORD | {"oldpassword": PASSWORD})
    client.post(reverse("mfa_deactivate_totp"))
    assert [mail.subject for mail in Email.objects.filter(to=manager.email).order_by("pk")] == [
        "moodbase: an authenticator app was set up",
        "moodbase: your recovery codes were replaced",
        "moodbase: your password was changed",
        "moodbase: your authenticator app was removed",
    ]


def test_sites_are_listed_by_page_with_their_staff_counted_once(administrator, manager, site):
    staff.set_site_roles(manager, site, [Role.SITE_MANAGER, Role.CLINICIAN], by=None)
    for number in range(15):
        make_site(f"A{number}")
    first, last = (browser_of(administrator).get(reverse("accounts:sites"), {"page": page}).text for page in (1, 2))
    assert (first.count("<td>0 "), first.count("No manager")) == (15, 15)
    assert "<td>1</td>" in last and "No manager" not in last


def test_a_manager_can_read_that_an_administrator_could_have_taken_over_an_account(
    administrator, manager, site, settings
):
    settings.OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    nurse, client = make_user(Role.CLINICIAN, site), browser_of(administrator)
    for page in ("user", "reset_user", "show_link"):
        client.post(reverse(f"accounts:{page}", args=[nurse.pk]), NURSE)
    trail = browser_of(manager).get(reverse("accounts:audit")).text
    assert all(what in trail for what in ("address changed", "sign-in reset", "invitation link shown"))


def test_a_role_that_an_administrator_takes_is_flagged_to_the_manager(administrator, manager, site):
    patient = make_patient(site)
    assert patient not in Patient.objects.visible_to(administrator)
    url = reverse("accounts:grant", args=[administrator.pk])
    browser_of(administrator).post(url, {"site": site.pk, "role": Role.CLINICIAN})
    assert patient in Patient.objects.visible_to(administrator)
    assert AuditEvent.objects.get(action=Action.ROLE_SELF_GRANTED).site == site
    assert "given themselves a role" in Email.objects.get(to=manager.email).body
    assert "gave themselves a role" in browser_of(manager).get(reverse("accounts:staff"), follow=True).text


def test_the_last_administrator_cannot_step_down(administrator):
    make_user(is_administrator=True)  # invited, so not yet able to sign in
    form = {"first_name": "A", "last_name": "B", "email": administrator.email}
    page = browser_of(administrator).post(reverse("accounts:user", args=[administrator.pk]), form)
    assert "only administrator" in page.text
    administrator.refresh_from_db()
    assert (administrator.is_administrator, administrator.first_name) == (True, "")


def test_a_changed_address_replaces_the_old_one_everywhere(administrator, manager, mailoutbox):
    Client().post(reverse("account_reset_password"), {"email": manager.email})
    url, form = reverse("accounts:user", args=[manager.pk]), {"first_name": "A", "last_name": "B"}
    assert "Another account" in browser_of(administrator).post(url, form | {"email": administrator.email}).text
    browser_of(administrator).post(url, form | {"email": "new@example.org"})
    assert sign_in(Client(), manager).status_code == 200
    assert "no longer works" in Client().get(link_in(mailoutbox[0].body)).text
    manager.refresh_from_db()
    assert sign_in(Client(), manager).status_code == 302


def test_a_site_needs_a_code_of_its_own_and_a_real_time_zone(administrator, site):
    client, url = browser_of(administrator), reverse("accounts:new_site")
    page = client.post(url, {"name": "North", "code": site.code.lower(), "time_zone": "Mars/Olympus"})
    assert "Another site has this code" in page.text and "time_zone" in page.context["form"].errors
    client.post(url, {"name": "North", "code": "N", "time_zone": "Europe/London"})
    assert AuditEvent.objects.get(action=Action.SITE_CHANGED).site.name == "North"
