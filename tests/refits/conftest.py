import numpy as np
import pytest
from django import forms
from django.apps import apps

from refits.kinds import Check, ChunkedKind, Outcome, RefitError
from refits.report import Facts, Notice, Plot, Section, Table, Text
from registry.reading import read_responses
from tests.factories import add_response, make_patient


class MeanRefit(ChunkedKind):
    """The smallest fit with every feature: the mean PHQ-9 total, and a bootstrap of it in chunks."""

    title = "Mean total"

    class options_form(forms.Form):
        replicates = forms.IntegerField(initial=3, min_value=0)
        part = forms.BooleanField(required=False, initial=False)

    class settings_form(forms.Form):
        fewest = forms.IntegerField(initial=2)

    def is_subset(self, options):
        return options["part"]

    def prepare(self, fit):
        totals = read_responses(["phq9"], None, as_of=fit.as_of)["phq9"].score("phq9_total").values
        if not len(totals):
            raise RefitError("Enter a PHQ-9 first.")
        return totals

    def plan(self, fit, prepared):
        return range(fit.options["replicates"])

    def run_chunk(self, fit, prepared, task):
        return np.random.default_rng([fit.seed, task]).choice(prepared, 50).mean()

    def finish(self, fit, prepared, results):
        moved = abs(prepared.mean() - fit.active.parameters["mean"]) if fit.active else 0
        checks = [Check("enough", len(prepared) >= fit.settings["fewest"]), Check("steady", moved < 3, blocking=False)]
        return Outcome({"mean": prepared.mean(), "gap": np.nan}, {"means": np.array(results)}, checks)

    def sections(self, version):
        rows = [{"mean": mean} for mean in version.report["means"]]
        table = Table("means", "Means", ["Site", "Mean"], [["=1+1", -1 / 3], ["<b>", None]])
        plot = Plot("Means", {"mark": "tick"}, rows, {"mean": "Mean"})
        return [Section("Results", [Text("Text."), Notice("Notice."), Facts([("n", 2)]), table, plot])]


class CautiousRefit(MeanRefit):
    needs_first_approval = True


@pytest.fixture(autouse=True)
def only_these_kinds(monkeypatch, db):
    for app in apps.get_app_configs():
        monkeypatch.setattr(app, "refit_kinds", {}, raising=False)
    kinds = {"mean": "MeanRefit", "cautious": "CautiousRefit"}
    apps.get_app_config("refits").refit_kinds = {key: f"{__name__}.{name}" for key, name in kinds.items()}


@pytest.fixture
def enter():
    def enter(*answers):
        for answer in answers:
            add_response(make_patient(), "phq9", "2025-01-01", [answer] * 8 + [0])

    return enter
