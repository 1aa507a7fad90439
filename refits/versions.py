"""Storing, activating and reading versions."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from refits.documents import to_json
from refits.kinds import Outcome, RefitError, defaults_of, get_kind
from refits.models import Activation, KindSettings, Pointer, Version
from registry import audit
from registry.models import Action, User

# Sent inside the transaction, with kind, variant and version (None when the model is withdrawn).
version_activated = Signal()


def active_versions() -> dict[tuple[str, str], Version]:
    # Nearly every page asks, and building this query through the ORM costs ten times as much as running it.
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT v.kind, v.variant, v.id, v.created_at FROM refits_pointer p "
            "JOIN refits_version v ON v.id = p.version_id"
        )
        return {(kind, variant): _version(pk, created_at) for kind, variant, pk, created_at in cursor.fetchall()}


def active_version(kind: str, variant: str = "") -> Version | None:
    return active_versions().get((kind, variant))


def latest_version(kind: str, variant: str = "") -> Version | None:
    """The last fit to the whole registry, whether or not it is active."""
    versions = Version.objects.filter(kind=kind, variant=variant, is_subset=False).order_by("number")
    latest = versions.values_list("pk", "created_at").last()
    return _version(*latest) if latest else None


@lru_cache(maxsize=256)
def _version(pk: int, created_at: datetime) -> Version:
    """Versions never change. The time is in the key because a rolled-back row's id is used again."""
    return Version.objects.defer("report_json").get(pk=pk)


@dataclass(frozen=True, slots=True)
class ActivationHistory:
    versions: list[Version]
    days: np.ndarray
    # For each of `days`, the version activated, as an index into `versions`; first comes -1, for "before any".
    indices: np.ndarray

    def index_on(self, days: np.ndarray) -> np.ndarray:
        """The index of the version that was active at the end of each day, or -1 where none was."""
        return self.indices[np.searchsorted(self.days, days, side="right")]


def activation_history(kind: str, variant: str = "") -> ActivationHistory:
    activations = Activation.objects.filter(kind=kind, variant=variant).order_by("pk")
    log = list(activations.values_list("at", "version", "version__created_at"))
    versions = {pk: _version(pk, created_at) for _, pk, created_at in log if pk}
    positions = {pk: position for position, pk in enumerate(versions)}
    return ActivationHistory(
        versions=list(versions.values()),
        days=np.array([timezone.localdate(at) for at, _, _ in log], dtype="datetime64[D]"),
        indices=np.array([-1, *(positions.get(pk, -1) for _, pk, _ in log)]),
    )


@transaction.atomic
def add_version(
    kind: str, outcome: Outcome, *, variant: str = "", is_subset: bool = False, hold: bool = False
) -> Version:
    """Store a version, and activate it if nothing stands in the way."""
    _lock(kind, variant)
    version = Version.objects.create(
        kind=kind,
        variant=variant,
        number=Version.objects.filter(kind=kind, variant=variant).count() + 1,
        is_subset=is_subset,
        summary=str(outcome.summary),
        parameters_json=to_json(outcome.parameters),
        report_json=to_json(outcome.report),
        checks_json=to_json(list(outcome.checks)),
    )
    if not (hold or version.why_unusable or why_awaiting_approval(version)):
        activate(version, by=None)
    return version


def why_awaiting_approval(version: Version) -> str:
    """Why a usable version must not activate itself, if it must not."""
    if failed := [str(check.name) for check in version.checks if not check.passed]:
        return _("It did not pass a check that an administrator may overrule: %(checks)s.") % {
            "checks": "; ".join(failed)
        }
    log = Activation.objects.filter(kind=version.kind, variant=version.variant, at__lte=version.created_at)
    last = log.order_by("pk").last()
    if last is None and get_kind(version.kind).needs_first_approval:
        return _("The first version of this model needs an administrator's approval.")
    if last is not None and last.is_rollback:
        return _("An administrator rolled this model back, so its next version needs approval.")
    return ""


@transaction.atomic
def activate(version: Version, *, by: User | None) -> None:
    """Put a version to use. Activating an earlier one is a rollback."""
    if version.why_unusable:
        raise RefitError(_("This version cannot be activated. %(reason)s") % {"reason": version.why_unusable})
    _move_pointer(version.kind, version.variant, version, by)


@transaction.atomic
def withdraw(kind: str, variant: str = "", *, by: User) -> None:
    """Leave a model with no active version."""
    _move_pointer(kind, variant, None, by)


def _lock(kind: str, variant: str) -> Pointer:
    return Pointer.objects.select_for_update().get_or_create(kind=kind, variant=variant)[0]


def _move_pointer(kind: str, variant: str, version: Version | None, by: User | None) -> None:
    pointer = _lock(kind, variant)
    if pointer.version == version:
        return
    is_rollback = pointer.version is not None and (version is None or version.number < pointer.version.number)
    pointer.version = version
    pointer.save()
    Activation.objects.create(kind=kind, variant=variant, version=version, is_rollback=is_rollback, by=by)
    number = version.number if version else None
    audit.record(Action.VERSION_ACTIVATED, by=by, kind=kind, variant=variant, version=number, rollback=is_rollback)
    version_activated.send(sender=Version, kind=kind, variant=variant, version=version)


def kind_settings(kind: str) -> dict[str, Any]:
    stored = KindSettings.objects.filter(kind=kind).values_list("values", flat=True).first()
    return defaults_of(get_kind(kind).settings_form) | (stored or {})


@transaction.atomic
def save_kind_settings(kind: str, values: dict[str, Any], *, by: User | None) -> None:
    before = kind_settings(kind)
    KindSettings.objects.update_or_create(kind=kind, defaults={"values": before | values})
    changed = {name: value for name, value in values.items() if value != before.get(name)}
    audit.record(Action.SETTINGS_CHANGED, by=by, kind=kind, changed=changed)
