"""Passing arrays between the steps of a run, which may be on different machines."""

import hmac
import pickle
from typing import Any

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from jobs.models import UNFINISHED
from jobs.work import Work
from refits.kinds import RefitError
from refits.models import Run, Scratch

SIGNATURE_BYTES = 32


def pack(value: Any) -> bytes:
    content = pickle.dumps(value, protocol=pickle.HIGHEST_PROTOCOL)
    return _signature(content) + content


def keep(run: Run, name: str, packed: bytes) -> None:
    Scratch.objects.bulk_create([Scratch(run=run, name=name, content=packed)], ignore_conflicts=True)


def fetch(run: Run, name: str) -> Any:
    packed = bytes(Scratch.objects.filter(run=run, name=name).values_list("content", flat=True).first() or b"")
    signature, content = packed[:SIGNATURE_BYTES], packed[SIGNATURE_BYTES:]
    # Unpickling runs code, so being able to write to the database must not be enough.
    if not hmac.compare_digest(signature, _signature(content)):
        raise RefitError(_("This run's working data is gone, as happens after a restore. Start it again."))
    return pickle.loads(content)


def sweep(work: Work) -> None:
    """Clear up after the runs that failed or were cancelled."""
    Scratch.objects.exclude(run__job__state__in=UNFINISHED).delete()


def _signature(content: bytes) -> bytes:
    return salted_hmac("refits.scratch", content, algorithm="sha256").digest()
