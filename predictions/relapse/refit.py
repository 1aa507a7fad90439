"""The `relapse` kind of refit. Pages import this, so the engine is imported only when a worker needs it."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext_lazy as _

from predictions.monitoring.report import drift_warnings, monitoring_section
from predictions.prognosis.errors import PrognosisError
from predictions.relapse.checks import how_far
from predictions.relapse.cohort import analysed_rows
from predictions.relapse.report import sections
from predictions.relapse.settings import RelapseSettings, RunOptions
from refits.kinds import ChunkedKind, Fit, Outcome
from refits.models import Version
from refits.report import Section


class RelapseRefit(ChunkedKind):
    title = _("Relapse risk at remission")
    description = _("The PREDICTR protocol: who relapses by the first visit after six months of remission.")
    needs_first_approval = True
    refusals = (PrognosisError,)
    options_form = RunOptions
    settings_form = RelapseSettings

    def count_data(self) -> str:
        return how_far(analysed_rows())

    def prepare(self, fit: Fit) -> Any:
        from predictions.relapse.fitting import prepare

        return prepare(fit)

    def plan(self, fit: Fit, prepared: Any) -> Sequence[Any]:
        return prepared.tasks

    def run_chunk(self, fit: Fit, prepared: Any, task: Any) -> Any:
        from predictions.relapse.fitting import run_chunk

        return run_chunk(prepared, task)

    def finish(self, fit: Fit, prepared: Any, results: list[Any]) -> Outcome:
        from predictions.relapse.fitting import finish

        return finish(fit, prepared, results)

    def sections(self, version: Version) -> Sequence[Section]:
        return [*sections(version), monitoring_section(version)]

    def warnings(self, version: Version) -> list[str]:
        return drift_warnings(version)
