"""The job handlers that take a run through its kind's steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from jobs.work import CHUNKS_END, JobError, Work
from refits import scratch
from refits.kinds import ChunkedKind, Fit, Kind, RefitError, get_kind
from refits.models import Run, Scratch
from refits.versions import active_version, add_version

# Where a run's progress stands once it is prepared.
PREPARED = 0.2


def fit(work: Work) -> None:
    run = Run.objects.get(job=work.job)
    if run.version_id:
        return
    kind = get_kind(run.kind)
    with _refusing(kind):
        if work.checkpoint is None:
            work.report(0, _("Reading the registry"))
            context = _context(run, work, 0, PREPARED)
            prepared = kind.prepare(context)
            if isinstance(kind, ChunkedKind) and (tasks := list(kind.plan(context, prepared))):
                packed = scratch.pack((prepared, tasks))
                with transaction.atomic():
                    work.report(PREPARED, _("Fitting, in %(count)s parts") % {"count": len(tasks)})
                    work.save_checkpoint({"chunks": len(tasks)})
                    scratch.keep(run, "prepared", packed)
        results, finishing_from = [], PREPARED
        if work.checkpoint is not None:
            indices = range(work.checkpoint["chunks"])
            work.fan_out(f"{__name__}.fit_chunk", [{"run_id": run.pk, "index": index} for index in indices])
            prepared, tasks = scratch.fetch(run, "prepared")
            results, finishing_from = [scratch.fetch(run, f"result {index}") for index in indices], CHUNKS_END
        work.report(finishing_from, _("Finishing the fit and its report"))
        outcome = kind.finish(_context(run, work, finishing_from, 1), prepared, results)
    with transaction.atomic():
        # First, so that a cancelled run stores nothing.
        work.report(1)
        run.version = add_version(
            run.kind,
            outcome,
            variant=run.variant,
            is_subset=kind.is_subset(run.options),
            # Its checks measured how far scores move from a version that is no longer the active one.
            hold=active_version(run.kind, run.variant) != run.compared_with,
        )
        run.save(update_fields=["version"])
        Scratch.objects.filter(run=run).delete()


def fit_chunk(work: Work, run_id: int, index: int) -> None:
    run = Run.objects.get(pk=run_id)
    kind = get_kind(run.kind)
    assert isinstance(kind, ChunkedKind)
    with _refusing(kind):
        prepared, tasks = scratch.fetch(run, "prepared")
        result = kind.run_chunk(_context(run, work, 0, 1), prepared, tasks[index])
    scratch.keep(run, f"result {index}", scratch.pack(result))


def _context(run: Run, work: Work, start: float, end: float) -> Fit:
    def progress(fraction: float, message: Any = "") -> None:
        work.report(start + (end - start) * fraction, message)

    return Fit(run.variant, run.options, run.settings, run.seed, run.as_of, run.today, run.compared_with, progress)


@contextmanager
def _refusing(kind: Kind) -> Iterator[None]:
    refusals: tuple[type[Exception], ...] = (RefitError, *kind.refusals)
    try:
        yield
    except refusals as refusal:
        raise JobError(str(refusal)) from None
