"""Lets a site's system send a write again without fear, when it never saw the answer."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from django.utils.crypto import salted_hmac
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from exchange.api.errors import ApiError
from exchange.models import Receipt
from jobs.work import Work
from registry.models import Site

HEADER = "Idempotency-Key"
KEPT_FOR = timedelta(days=30)
PARAMETER = OpenApiParameter(
    HEADER,
    str,
    "header",
    description=f"Any text that is new for each write. For {KEPT_FOR.days} days, a repeat gets the first answer.",
)


def once(request: Request, site: Site, write: Callable[[], dict[str, Any]]) -> Response:
    """Call this inside the change: its lock puts repeats in a line, and the receipt commits with the write."""
    if not (given := request.headers.get(HEADER)):
        return Response(write(), status=201)
    key, asked = _digest(given), _digest([request.path, request.data])
    if receipt := Receipt.objects.filter(site=site, key=key).first():
        if receipt.request != asked:
            raise ApiError(409, "key_reused", f"This {HEADER} was used for another request.")
        return Response(receipt.answer, status=201, headers={"Idempotent-Replayed": "true"})
    return Response(Receipt.objects.create(site=site, key=key, request=asked, answer=write()).answer, status=201)


def forget_old_keys(work: Work) -> None:
    Receipt.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()


def _digest(content: Any) -> str:
    text = json.dumps(content, sort_keys=True)
    return salted_hmac("receipt", text, settings.PSEUDONYM_KEY, algorithm="sha256").hexdigest()
