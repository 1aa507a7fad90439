"""What the registry's forms have in common."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, QueryDict
from django.utils.translation import gettext_lazy as _

from registry.writing import ConflictError, InvalidDataError


class DayField(forms.DateField):
    """The browser's own date picker, which always sends ISO dates, so that day and month cannot be swapped."""

    def __init__(self, **options: Any) -> None:
        super().__init__(input_formats=["%Y-%m-%d"], widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"), **options)


class ReasonField(forms.CharField):
    # Where the form does not require it, the write path does as soon as anything stored is changed.
    is_sometimes_required = True

    def __init__(self, label: Any = None, *, required: bool = True) -> None:
        super().__init__(label=label or _("Reason"), max_length=2000, required=required)


class ReasonForm(forms.Form):
    reason = ReasonField()


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def submission_token(request: HttpRequest) -> UUID | None:
    """The same for a form sent twice, and for nothing else: each rendering of a form has its own CSRF mask."""
    if "csrfmiddlewaretoken" not in request.POST:
        return None
    return UUID(bytes=hashlib.sha256(f"{request.path}?{request.POST.urlencode()}".encode()).digest()[:16])


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Show what the write path refuses as the form's errors, each beside its field."""
    try:
        yield
    except InvalidDataError as refusal:
        for field, message in dict.fromkeys((fault.field, fault.message) for fault in refusal.faults):
            form.add_error(field if field in form.fields else None, message)
    except ConflictError as conflict:
        form.add_error(None, str(conflict))
