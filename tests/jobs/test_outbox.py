import socket

import pytest
from django.db import transaction
from django.utils import timezone

from jobs.models import Email, Job
from jobs.outbox import RETRY_MINUTES, queue_email, retry_given_up
from jobs.work import work_off

pytestmark = pytest.mark.django_db


def test_each_address_gets_a_copy_and_nothing_is_kept(mailoutbox):
    queue_email(to=["a@example.org", "b@example.org"], subject="An alert\nBcc: c@example.org", body="Sign in.")
    work_off()
    assert [message.recipients() for message in mailoutbox] == [["a@example.org"], ["b@example.org"]]
    assert not Email.objects.exists()


def test_nothing_is_sent_for_a_change_that_was_rolled_back(mailoutbox):
    with transaction.atomic():
        queue_email(to="a@example.org", subject="An alert", body="Sign in.")
        transaction.set_rollback(True)
    work_off()
    assert mailoutbox == []


def test_a_refused_message_is_retried_then_shown_as_failed_and_can_be_sent_again(settings, mailoutbox):
    working = settings.OUTBOX_DELIVERY_BACKEND
    settings.OUTBOX_DELIVERY_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    queue_email(to="a@example.org", subject="An alert", body="Sign in.")
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings.EMAIL_HOST, settings.EMAIL_PORT = server.getsockname()
        settings.EMAIL_TIMEOUT = 0.001
        for _ in range(len(RETRY_MINUTES) + 1):
            assert not Email.objects.get().given_up
            Job.objects.update(available_at=timezone.now())
            work_off()
    assert Email.objects.get().given_up and Email.objects.get().error

    settings.OUTBOX_DELIVERY_BACKEND = working
    assert retry_given_up() == 1
    work_off()
    assert len(mailoutbox) == 1
