"""Starting runs: by hand, to the end in this process, or on the weekly schedule."""

import hashlib
import json
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from jobs.queue import enqueue
from jobs.work import Work, work_until_finished
from refits.kinds import RefitError, declared_kinds, defaults_of, get_kind
from refits.models import Run
from refits.versions import active_version, kind_settings
from registry import audit
from registry.models import Action, User
from registry.reading import latest_change

# One seed for every run, so that the same data gives the same version and scores do not jitter from week to week.
DEFAULT_SEED = 1


def start_run(
    kind: str,
    variant: str | None = None,
    options: dict[str, Any] | None = None,
    *,
    by: User | None = None,
    seed: int = DEFAULT_SEED,
) -> Run:
    """Queue a run. While a model has one under way, that one is returned instead."""
    return _start(_draft(kind, variant, options or {}, seed), by=by)


def start_own_run(
    kind: str, variant: str | None = None, options: dict[str, Any] | None = None, *, seed: int = DEFAULT_SEED
) -> Run:
    """Queue a run, first seeing out any that is under way on other data or options."""
    while True:
        draft = _draft(kind, variant, options or {}, seed)
        run = _start(draft, by=None)
        if run.fingerprint == draft.fingerprint:
            return run
        work_until_finished(run.job)


def refit_now(
    kind: str, variant: str | None = None, options: dict[str, Any] | None = None, *, seed: int = DEFAULT_SEED
) -> Run:
    """Run a fit to its end. It has a version if it succeeded, and otherwise its job has the reason."""
    run = start_own_run(kind, variant, options, seed=seed)
    work_until_finished(run.job)
    return Run.objects.select_related("job", "version").get(pk=run.pk)


def refit_changed(work: Work) -> None:
    """Refit each model, unless its data, settings and code are those of a fit that it already has."""
    for kind in declared_kinds():
        for variant in get_kind(kind).variants():
            draft = _draft(kind, variant, {}, DEFAULT_SEED)
            if draft.as_of and not Run.objects.filter(fingerprint=draft.fingerprint, version__isnull=False).exists():
                draft.is_scheduled = True
                _start(draft, by=None)


def _draft(kind: str, variant: str | None, options: dict[str, Any], seed: int) -> Run:
    variants = get_kind(kind).variants()
    variant = next(iter(variants)) if variant is None else variant
    if variant not in variants:
        known = ", ".join(repr(key) for key in variants)
        raise RefitError(
            _("There is no variant %(variant)r. Choose from %(known)s.") % {"variant": variant, "known": known}
        )
    inputs = {
        "kind": kind,
        "variant": variant,
        "as_of": latest_change(),
        "seed": seed,
        "options": defaults_of(get_kind(kind).options_form) | options,
        "settings": kind_settings(kind),
        "code_version": settings.VERSION,
    }
    return Run(
        **inputs,
        fingerprint=hashlib.sha256(
            json.dumps([inputs, get_kind(kind).definition(variant)], sort_keys=True).encode()
        ).hexdigest(),
        today=timezone.localdate(),
        compared_with=active_version(kind, variant),
    )


@transaction.atomic
def _start(draft: Run, *, by: User | None) -> Run:
    job = enqueue("refits.fitting.fit", key=f"refit:{draft.kind}:{draft.variant}")
    if under_way := Run.objects.filter(job=job).first():
        return under_way
    draft.job, draft.started_by = job, by
    draft.save()
    audit.record(Action.REFIT_STARTED, by=by, kind=draft.kind, variant=draft.variant, run=draft.pk)
    return draft
