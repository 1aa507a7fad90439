"""Fit every model to the demo, and do the approving that an administrator would."""

from collections.abc import Iterator

from refits.kinds import declared_kinds, defaults_of, get_kind
from refits.models import Run
from refits.runs import refit_now
from refits.versions import activate

REPLICATES = 20


def fit_models() -> Iterator[str]:
    """Fit each model that has not been tried, and say how it went."""
    for key in declared_kinds():
        kind = get_kind(key)
        options = {"replicates": REPLICATES} if "replicates" in defaults_of(kind.options_form) else {}
        for variant in kind.variants():
            if not any(run.job.is_finished for run in Run.objects.filter(kind=key, variant=variant)):
                run = refit_now(key, variant, options)
                short_cut = f" (with {REPLICATES} bootstrap replicates, for speed)" if options else ""
                yield f"{run.title}{short_cut}: {_put_to_use(run)}"


def _put_to_use(run: Run) -> str:
    if run.version is None:
        return f"not fitted. {run.job.error}"
    if run.version.why_unusable:
        failed = next(check for check in run.version.checks if check.blocking and not check.passed)
        return f"fitted, but not in use. It failed the check “{failed.name}”: {failed.detail}"
    activate(run.version, by=None)
    return "active."
