"""What the pages with a form share."""

from collections.abc import Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods

form_page = require_http_methods(["GET", "HEAD", "POST"])


@contextmanager
def refusals_shown(where: forms.BaseForm | HttpRequest) -> Iterator[None]:
    """Do all of a block or none of it, and put a refusal on the form, or at the top of the next page."""
    try:
        with transaction.atomic():
            yield
    except ValidationError as refusal:
        if isinstance(where, HttpRequest):
            messages.error(where, " ".join(refusal.messages))
        else:
            where.add_error(None, refusal)
