"""What the chart says of one patient's episode and risk of relapse."""

from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from predictions.episodes import relapse_threshold
from predictions.explaining import ExplainedRisk, in_100, known_risk_factors
from predictions.labels import NO_RISK_REASONS, STATE_LABELS
from predictions.relapse.settings import risk_thresholds
from predictions.risk import HORIZON_DAYS, Assessment
from predictions.timeline import DAYS_PER_MONTH, Table, rows_of
from predictions.trajectory.landmarks import FEATURES, feature_matrix
from predictions.trajectory.model import HORIZON_MONTHS
from refits.models import Version
from refits.versions import activation_history
from registry.plots import Plot

Row = dict[str, Any]
_LAST = np.array([-1])


def _rows(table: Table) -> list[Row]:
    columns = (column.tolist() for column in table.values())
    return [dict(zip(table, values, strict=True)) for values in zip(*columns, strict=True)]


def _day(day: date) -> str:
    return date_format(day, "j M Y")


class RiskPanel:
    def __init__(self, assessment: Assessment) -> None:
        self._assessment, self._models, self._today = assessment, assessment.models, assessment.records.today
        [self._status] = _rows(assessment.status)
        self._episodes = _rows(assessment.episodes)
        self.state: str = self._status["state"]
        self.state_label = STATE_LABELS[self.state]
        self._is_remitted = self._status["no_risk"] != "not_in_remission"

    @property
    def state_text(self) -> str:
        since, last_visit = self._status["since"], self._status["last_visit"]
        if not self._episodes:
            return _("No PHQ-9 of 10 or more has been recorded.") if last_visit else _("No PHQ-9 has been scored yet.")
        if self.state == "none":
            ended = self._episodes[-1]
            if ended["remission_on"]:
                return _("The last episode remitted on %s.") % _day(ended["remission_on"])
            return _("The last episode, from %s, had no recorded remission within a year.") % _day(ended["index_on"])
        sentences = {
            "in_episode": _("In an episode of depression since %(since)s."),
            "relapsed": _("Relapsed on %(since)s, and not yet in remission."),
            "in_remission": _("In remission since %(since)s."),
            "lapsed": _("In remission when last seen, on %(last)s, over a year ago.")
            if self._is_remitted
            else _("In an episode when last seen, on %(last)s, over a year ago."),
        }
        return sentences[self.state] % {"since": _day(since), "last": _day(last_visit)}

    @property
    def relapse_score(self) -> int | None:
        return int(relapse_threshold(self._episodes[-1]["remission_score"])) if self.state == "in_remission" else None

    @property
    def current(self) -> ExplainedRisk | None:
        """The risk that the worklists use."""
        return self.risks[0] if self._status["risk_model"] else None

    @property
    def headline(self) -> str:
        if not self.current:
            return self.reason
        facts = {"day": _day(self.current.day), "version": self.current.version.label}
        if self.current.out_of_date:
            return _("Out of date: the last estimate is from %(day)s.") % facts
        facts |= {
            "risk": self.current.frequency,
            "period": self.current.period,
            "average": str(self.current.average_in_100),
        }
        sentence = _("%(risk)s patients like this relapse %(period)s (average %(average)s; %(day)s, %(version)s).")
        return " ".join([capfirst(sentence % facts), self.current.verdict, *self.current.cautions])

    @property
    def reason(self) -> str:
        """Why there is no current risk, if there is none."""
        return str(NO_RISK_REASONS.get(self._status["no_risk"], ""))

    @cached_property
    def risks(self) -> list[ExplainedRisk]:
        """For a patient in remission: the risk at the latest visit, then the protocol's at remission."""
        if not self._status["risk_model"]:
            return []
        return [risk for risk in (self._at_latest_visit(), self._at_remission()) if risk]

    @property
    def withheld(self) -> list[str]:
        """The models that are withheld from this patient while the other one gives a number."""
        versions = [version for version in (self._models.trajectory, self._models.relapse) if version and self.risks]
        return [version.title for version in versions if self._barred[version.kind] == "withheld"]

    @cached_property
    def threshold_reached(self) -> int | None:
        if not self.current or self.current.out_of_date:
            return None
        reached = [threshold for threshold in risk_thresholds() if self.current.risk >= threshold]
        return in_100(reached[-1]) if reached else None

    @property
    def risk_factors(self) -> list[tuple[str, str]]:
        if self.risks or self.state != "in_remission":
            return []
        return known_risk_factors(_rows(self._assessment.predictors)[-1])

    @cached_property
    def visits(self) -> list[Row]:
        """The trajectory: day, episode, risk, low, high, and whether it is `recomputed` by a later version."""
        version = self._models.trajectory
        if version is None or self._barred["trajectory"]:
            return []
        landmarks = rows_of(self._assessment.landmarks, self._assessment.landmarks["no_risk"] == "")
        return _rows(landmarks | {"recomputed": ~_was_active(version, landmarks["day"])})

    @cached_property
    def remissions(self) -> list[Row]:
        """The episodes to which the protocol's model gives a risk, likewise marked."""
        version = self._models.relapse
        if version is None or self._barred["relapse"]:
            return []
        episodes = rows_of(self._assessment.episodes, self._assessment.episodes["no_risk"] == "")
        return _rows(
            episodes | {"day": episodes["remission_on"], "recomputed": ~_was_active(version, episodes["remission_on"])}
        )

    @property
    def history(self) -> list[Row]:
        """Every risk on the chart, newest first, as text."""
        rows = _history(self.visits, _("Per-visit"), self._models.trajectory)
        rows += _history(self.remissions, _("Protocol, at remission"), self._models.relapse)
        return [row | {"day": _day(row["day"])} for row in sorted(rows, key=lambda row: row["day"], reverse=True)]

    @cached_property
    def curve(self) -> Plot | None:
        model, latest = self._models.landmark_model, self.current
        if not (model and latest and self._status["risk_model"] == "trajectory") or latest.out_of_date:
            return None
        months = np.arange(1, HORIZON_MONTHS + 1)
        features = np.repeat(feature_matrix(self._assessment.features)[-1:], len(months), axis=0)
        risks = 100 * np.pad(model.risk(features, months), [(0, 0), (1, 0)])
        days = [latest.day + timedelta(round(month * DAYS_PER_MONTH)) for month in range(HORIZON_MONTHS + 1)]
        x = {
            "field": "day",
            "type": "temporal",
            "title": None,
            "scale": {"type": "utc"},
            "axis": {"format": "%b %Y", "tickCount": "month"},
        }
        # One scale for all but the highest risks, so that a low risk does not look steep.
        scale = {"domain": [0, 50 if risks.max() <= 50 else 100]}
        y = {"field": "risk", "type": "quantitative", "title": _("Relapsed, in 100"), "scale": scale}
        band = {
            "mark": {"type": "area", "opacity": 0.18},
            "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
        }
        return Plot(
            title=_("The months ahead"),
            spec={
                "height": 150,
                "encoding": {"x": x, "y": y},
                "layer": [band, {"mark": {"type": "line", "point": True}}],
            },
            rows=_rows({"day": np.array(days), **dict(zip(("risk", "low", "high"), risks.round(1), strict=True))}),
            columns={"day": _("By"), "risk": y["title"], "low": _("95% from"), "high": _("95% to")},
            description=_("From the visit on %s, with a PHQ-9 every three months.") % _day(latest.day),
        )

    @cached_property
    def _barred(self) -> dict[str, str]:
        return {kind: reasons[0] for kind, reasons in self._assessment.barred_today.items()}

    def _at_latest_visit(self) -> ExplainedRisk | None:
        model, version = self._models.landmark_model, self._models.trajectory
        if not (model and version and self._status["risk_model"] == "trajectory"):
            return None
        features = feature_matrix(self._assessment.features)[-1:]
        contributions = model.contributions(features)
        return self._explain(
            self.visits[-1],
            title=_("At the latest visit"),
            period=_("within six months"),
            version=version,
            average=version.parameters["average_risk"],
            values=dict(zip(FEATURES, features[0].tolist(), strict=True)),
            effects={name: effect[0] for name, effect in contributions.items()},
        )

    def _at_remission(self) -> ExplainedRisk | None:
        equation, version = self._models.equation, self._models.relapse
        if not (equation and version and self.remissions and self.remissions[-1]["number"] == len(self._episodes)):
            return None
        predictors = rows_of(self._assessment.predictors, _LAST)
        return self._explain(
            self.remissions[-1],
            title=_("At remission"),
            period=_("by the first visit after six months"),
            version=version,
            average=equation.average_risk,
            values=_rows(predictors)[0],
            effects={name: effect[0] for name, effect in equation.predict(predictors).contributions.items()},
        )

    def _explain(self, row: Row, **particulars: Any) -> ExplainedRisk:
        return ExplainedRisk(
            **{name: row[name] for name in ("day", "risk", "low", "high")},
            out_of_date=(self._today - row["day"]).days > HORIZON_DAYS,
            groups=[group for group, member in self._assessment.groups_today.items() if member[0]],
            **particulars,
        )


def _history(risks: list[Row], model: str, version: Version | None) -> list[Row]:
    if version is None:
        return []
    labels = {False: version.label, True: _("%(version)s, recomputed") % {"version": version.label}}
    return [
        {
            "day": row["day"],
            "model": model,
            "risk": str(in_100(row["risk"])),
            "interval": f"{in_100(row['low'])}–{in_100(row['high'])}",
            "version": labels[row["recomputed"]],
        }
        for row in risks
    ]


def _was_active(version: Version, days: np.ndarray) -> np.ndarray:
    if not (days >= np.datetime64(timezone.localdate(version.created_at))).any():
        return np.zeros(len(days), dtype=bool)
    history = activation_history(version.kind)
    return np.append([each == version for each in history.versions], False).astype(bool)[history.index_on(days)]
