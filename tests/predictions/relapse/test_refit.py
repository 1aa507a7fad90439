import csv
import json
import re

import numpy as np
import pytest
from django.urls import reverse

from moodbase import analyse
from moodbase.demo.fill import fill_registry
from predictions.cohort import FATES, Cohort
from predictions.predictors import EXPLORATORY
from predictions.prognosis.arrays import expit
from predictions.relapse import fitting
from predictions.relapse.cohort import analysed_rows
from predictions.relapse.settings import RelapseSettings, risk_of_bias, risk_thresholds
from refits.kinds import RefitError
from refits.runs import refit_now
from refits.versions import activate, active_version, save_kind_settings
from registry.models import Site, User

pytestmark = pytest.mark.django_db


@pytest.fixture
def page_of(client):
    client.force_login(User.objects.create_user("administrator", is_administrator=True))
    return lambda version: client.get(version.get_absolute_url()).content.decode()


@pytest.fixture
def cohort(monkeypatch):
    """Put in the registry's place a cohort of known make, which a test may then edit."""

    def make(n=900, sites=4, strength=1):
        random = np.random.default_rng(0)
        codes = [Site.objects.get_or_create(code=f"s{k}", name=f"Site {k}")[0].code for k in range(sites)]
        rows = {name: random.integers(0, 2, n).astype(float) for name in ("previous_episodes", "treated", *EXPLORATORY)}
        for name, low, high in (("phq9_remission", 0, 10), ("gad7", 0, 22), ("phq9_baseline", 10, 28)):
            rows[name] = random.integers(low, high, n).astype(float)
        linear = -1.2 + strength * (0.25 * (rows["phq9_remission"] - 4.5) + 0.6 * (rows["previous_episodes"] - 0.5))
        rows["relapse"] = (random.random(n) < expit(linear)).astype(float)
        rows |= {"relapse_strict": rows["relapse"].copy(), "site": random.choice(codes, n), "patient": np.arange(n)}
        groups = {"ms": np.arange(n) < n / 6, "none": np.arange(n) >= n / 6}
        flow = dict.fromkeys(FATES, 0) | {"registered": n, "analysed": n}
        monkeypatch.setattr(fitting, "read_cohort", lambda *_: Cohort(rows, groups, flow))
        return rows

    return make


def refit(replicates=4):
    run = refit_now("relapse", options={"replicates": replicates})
    assert run.version, run.job.error
    return run.version


def failed_checks(version):
    return {check.name for check in version.checks if not check.passed}


def test_the_command_reproduces_a_version_from_its_shuffled_cohort(tmp_path, capsys, page_of):
    fill_registry(patients=1500, sites=4, instruments=["phq9", "gad7"])
    version = refit(5)
    rows = analysed_rows()
    rows["site"] = np.char.add("x", np.array([code[::-1] for code in rows["site"]]))
    with (tmp_path / "cohort.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(rows), *list(zip(*rows.values(), strict=True))[::-1]])

    analyse.main(["prognosis", file.name, *version.parameters["arguments"], "--json"])

    reproduced = json.loads(capsys.readouterr().out)["final_model"]["coefficients"]
    assert reproduced == version.parameters["coefficients"]
    assert list(reproduced.values()) == version.parameters["equation"]["coefficients"]
    assert f"{len(rows['site'])} of 722 episodes" in page_of(version)
    with pytest.raises(RefitError, match="cannot be activated"):
        activate(version, by=None)


def test_an_empty_registry_is_told_how_far_there_is_to_go():
    run = refit_now("relapse")
    assert run.version is None
    assert "0 of 722 episodes, and 0 of 145 relapses" in run.job.error


@pytest.mark.parametrize(("kind", "count"), [("relapse", "of 722 episodes"), ("trajectory", "of 992 patients")])
def test_how_far_there_is_to_go_is_shown_before_any_refit(client, page_of, kind, count):
    fill_registry(patients=300, sites=2, instruments=["phq9"])
    url = reverse("refits:data_count", args=[kind])
    assert url in client.get(reverse("refits:index")).content.decode()
    shown = re.search(rf"[1-9]\d* {count}", client.get(url).content.decode())[0]
    run = refit_now(kind, options={"replicates": 2} if kind == "relapse" else {})
    assert shown in (run.version.summary if run.version else run.job.error)


def test_the_first_version_waits_and_later_ones_activate_unless_risks_move(cohort):
    rows = cohort()
    first = refit()
    assert (failed_checks(first), active_version("relapse")) == (set(), None)
    activate(first, by=None)
    second = refit(5)
    assert active_version("relapse") == second
    rows["relapse"][::8] = 1
    assert failed_checks(refit()) == {"Risks move little"}
    assert active_version("relapse") == second


def test_a_model_no_better_than_chance_cannot_be_used(cohort):
    cohort(strength=0)
    assert failed_checks(refit(10)) == {"Better than chance", "Not overfitted"}


def test_separation_fails_the_run_by_name(cohort):
    rows = cohort()
    rows["relapse"][rows["previous_episodes"] == 0] = 0
    error = refit_now("relapse").job.error
    assert "separation" in error
    assert "previous_episodes" in error


def test_predictors_never_recorded_are_left_out_and_named(cohort, page_of):
    rows = cohort(sites=1)
    rows["treated"][:] = 0
    for name in ("gad7", "relapse_strict", *EXPLORATORY):
        rows[name][:] = np.nan
    version = refit()
    assert list(version.parameters["coefficients"]) == [
        "intercept",
        "phq9_remission",
        "previous_episodes",
        "phq9_baseline",
    ]
    page = page_of(version)
    assert "Left out of this fit: GAD-7 at the start of the episode; Treated before remission." in page
    assert "as in the trials” could not be fitted" in page
    assert "needs three sites" in page


@pytest.mark.parametrize(
    "outcome",
    [lambda rows: rows["female"] + rows["employed"] > 0, lambda rows: rows["phq9_remission"] + 6 * rows["female"] < 5],
    ids=["too many relapses", "the wrong patients relapse"],
)
def test_a_group_that_the_model_misjudges_is_withheld(cohort, page_of, outcome):
    rows = cohort(1500)
    assert refit(2).parameters["withheld"] == []
    rows["relapse"][:250] = outcome(rows)[:250]
    version = refit(2)
    assert "ms" in version.parameters["withheld"]
    assert "their charts show no risk: Multiple sclerosis" in page_of(version)


def test_the_report_holds_each_analysis_that_the_settings_ask_for(cohort, client, page_of):
    rows = cohort()
    rows["gad7"][rows["site"] == "s3"] = np.nan
    rows["relapse"][:30] = np.nan
    rows["relapse"][30:][rows["phq9_baseline"][30:] == 10] = 1
    Site.objects.filter(code="s0").update(name="<b>North</b>")
    first, second, *others = Site.objects.order_by("code").values_list("pk", flat=True)
    low = {
        f"bias_{site}_{domain}": "low"
        for site in (second, *others)
        for domain in ("participants", "predictors", "outcome")
    }
    typed = {"thresholds": "35%, 15", "omit_sites": [first, second], **low, f"bias_{others[0]}_outcome": "high"}
    assert client.post(reverse("refits:settings", args=["relapse"]), typed).status_code == 302
    assert risk_thresholds() == [0.15, 0.35]

    version = refit()

    known = ~np.isnan(rows["relapse"])
    assert [(each["kind"], each["omitted"], each["result"]["n"]) for each in version.report["variations"]] == [
        ("exploratory", [], 870),
        ("complete_cases", [], (known & (rows["site"] != "s3")).sum()),
        ("strict_window", [], 870),
        *(
            (kind, sites, (known & ~np.isin(rows["site"], sites)).sum())
            for kind, sites in [
                *(("without_sites", sites) for sites in (["s0"], ["s1"], ["s0", "s1"])),
                ("low_bias", ["s0", "s2"]),
            ]
        ),
    ]
    page = page_of(version)
    assert "<b>North" not in page
    for text in (
        "Without &lt;b&gt;North&lt;/b&gt;, Site 1",
        "Sites at low risk",
        "never recorded at Site 3",
        "<td>35%</td>",
        "Adjusted odds ratio: PHQ-9 at the start of the episode",
        "used 4 bootstrap replicates",
    ):
        assert text in page
    unknowns = client.get(reverse("refits:table", args=[version.pk, "unknown-outcomes"])).content.decode()
    assert "All sites,900,30," in unknowns


def test_thresholds_are_unset_until_an_administrator_sets_them():
    assert risk_thresholds() == []
    save_kind_settings("relapse", {"thresholds": [20, 30]}, by=None)
    assert risk_thresholds() == [0.2, 0.3]


@pytest.mark.parametrize("typed", ["0.3", "12,5", "100", "high", "1 2 3 4 5 6"])
def test_thresholds_that_are_not_a_few_whole_percentages_are_refused(typed):
    form = RelapseSettings({"thresholds": typed})
    assert list(form.errors) == ["thresholds"]
    assert f'value="{typed}"' in str(form)


@pytest.mark.parametrize(
    ("judgements", "overall"),
    [("low low low", "low"), ("low unclear high", "high"), ("low low -", "unclear"), ("- - -", "")],
)
def test_the_worst_judgement_counts_overall(judgements, overall):
    values = [value.strip("-") for value in judgements.split()]
    settings = dict(zip(["bias_1_participants", "bias_1_predictors", "bias_1_outcome"], values, strict=True))
    assert risk_of_bias(settings, 1)["overall"] == overall
