"""A version's predictions for the outcomes that its fit never saw."""

import numpy as np

from predictions.cohort import cohort_of
from predictions.records import Records
from predictions.risk import Models, why_no_risk
from predictions.timeline import Table, rows_of, to_days
from predictions.trajectory.development import usable_intervals


def new_static_outcomes(models: Models, then: Records, now: Records) -> Table:
    """Columns: patient, day (of the prediction), relapsed, chance, and a `score` for the rows that count in the C."""
    assert models.equation
    seen, table = cohort_of(then).first_episodes, cohort_of(now).first_episodes
    is_new = ~np.isnan(table["relapse"]) & ~np.isin(table["patient"], seen["patient"][~np.isnan(seen["relapse"])])
    table["day"] = to_days(table["remission_on"])
    table = rows_of(table, is_new & (why_no_risk(now, models.relapse, table["patient"], table["day"]) == ""))
    risk = models.equation.predict(table).risk
    return {
        "patient": table["patient"],
        "day": table["day"],
        "relapsed": table["relapse"],
        "chance": risk,
        "score": risk,
    }


def new_per_visit_outcomes(models: Models, then: Records, now: Records) -> Table:
    """The same columns, with a row for each interval that ends at a visit which the fit did not have."""
    assert models.landmark_model
    fitted = then.for_fitting().phq9
    rows = usable_intervals(now.for_fitting())
    is_new = fitted.latest(rows.patient, rows.end_day, since=rows.end_day) < 0
    rows = rows[is_new & (why_no_risk(now, models.trajectory, rows.patient, rows.landmark_day) == "")]
    return {
        "patient": rows.patient,
        "day": rows.landmark_day,
        "relapsed": rows.relapsed.astype(float),
        "chance": models.landmark_model.chance_of_finding(rows),
        "score": np.where(rows.is_next, models.landmark_model.eta(rows.features), np.nan),
    }
