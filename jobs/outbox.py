"""E-mail that is stored with the change that caused it, and delivered by a worker."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction

from jobs.models import Email
from jobs.queue import URGENT, enqueue
from jobs.work import RetryLater, Work

# Soon at first, since it may be an alert; then hourly for a day.
RETRY_MINUTES = (0.25, 1, 2, 5, 10, 30, *[60] * 24)


@transaction.atomic
def queue_email(*, to: str | Iterable[str], subject: str, body: str, queue: str = URGENT) -> None:
    """Send each address its own copy, if and when the caller's transaction commits.

    A mass mailing belongs on the bulk queue, where no alert waits behind it.
    """
    for address in [to] if isinstance(to, str) else to:
        _queue(Email.objects.create(to=address, subject=" ".join(subject.split()), body=str(body)), queue)


@transaction.atomic
def retry_given_up() -> int:
    emails = list(Email.objects.filter(given_up=True))
    for email in emails:
        Email.objects.filter(pk=email.pk).update(given_up=False, failures=0)
        _queue(email, URGENT)
    return len(emails)


def can_deliver() -> bool:
    """False while no mail server is set, when messages only reach a folder of the home."""
    return "filebased" not in settings.OUTBOX_DELIVERY_BACKEND


def forget_address(address: str) -> None:
    """Delete what waits to be sent to an address, and what was written to the mail folder for want of a server."""
    Email.objects.filter(to__iexact=address).delete()
    for path in Path(settings.EMAIL_FILE_PATH).glob("*.log"):
        if address.lower() in path.read_text(encoding="utf-8").lower().split():
            path.unlink()


def _queue(email: Email, queue: str) -> None:
    enqueue("jobs.outbox.deliver", queue=queue, email_id=email.pk)


def deliver(work: Work, email_id: int) -> None:
    stored = Email.objects.filter(pk=email_id)
    email = stored.first()
    if email is None:
        return
    try:
        connection = get_connection(settings.OUTBOX_DELIVERY_BACKEND)
        EmailMessage(email.subject, email.body, to=[email.to], connection=connection).send()
    except (OSError, ValueError) as fault:
        # The server's own words may quote the address.
        detail = getattr(fault, "smtp_code", None) or getattr(fault, "strerror", None)
        error = f"{type(fault).__name__} ({detail})" if detail else type(fault).__name__
        given_up = email.failures >= len(RETRY_MINUTES)
        stored.update(failures=email.failures + 1, error=error[:200], given_up=given_up)
        if not given_up:
            raise RetryLater(timedelta(minutes=RETRY_MINUTES[email.failures])) from None
    else:
        stored.delete()


class OutboxBackend(BaseEmailBackend):
    """Puts what other libraries send, such as password resets, through the outbox."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            queue_email(to=message.recipients(), subject=str(message.subject), body=str(message.body))
        return len(email_messages)
