"""Times the per-visit model on simulated registries, beside R's glm where R is installed.

Each side fits the same rows, in-process, with errors clustered by patient; then it fits and predicts ten folds.
"""

from datetime import date

import numpy as np
from tabulate import tabulate

from benchmarks.peers import cpu_seconds, has_r, parser_with_seed, run_r
from moodbase.demo.simulator import simulate
from predictions.episodes import derive_episodes
from predictions.timeline import Timeline, to_days
from predictions.trajectory.landmarks import FEATURES, find_intervals, find_landmarks
from predictions.trajectory.model import fit_model
from predictions.trajectory.validation import cross_validate, patient_folds
from registry.instruments import INSTRUMENTS


def measure(patients: int, seed: int) -> dict[str, object]:
    forms = simulate(patients=patients, seed=seed, ends_on=date(2026, 1, 1)).responses
    phq9, gad7 = (
        Timeline.of(
            forms[key]["patient"],
            to_days(forms[key]["taken_on"]),
            INSTRUMENTS[key].score(forms[key]["answers"], f"{key}_total").values,
        )
        for key in ("phq9", "gad7")
    )
    episodes, random = derive_episodes(phq9), np.random.default_rng(seed)
    predictors = {
        "phq9_remission": episodes.remission_score,
        "previous_episodes": np.minimum(episodes.earlier_remissions, 1),
        "gad7": gad7.value_by(episodes.patient, episodes.index_day),
        "phq9_baseline": episodes.baseline,
        "treated": random.integers(0, 2, len(episodes.index)),
    }
    rows = find_intervals(episodes, find_landmarks(episodes, predictors, gad7))
    model, fold = fit_model(rows), patient_folds(rows.patient, random)
    ours = cpu_seconds(lambda: fit_model(rows), 11), cpu_seconds(lambda: cross_validate(rows, fold, model), 3)
    result: dict[str, object] = {
        "visits": len(phq9.day),
        "episodes, s": cpu_seconds(lambda: derive_episodes(phq9), 3),
        "rows": len(rows),
        "fit, s": ours[0],
        "ten folds, s": ours[1],
    }
    if has_r():
        features = dict(zip(FEATURES, np.where(np.isnan(rows.features), model.means, rows.features).T, strict=True))
        labels = {"relapsed": rows.relapsed.astype(int), "patient": rows.patient, "fold": fold}
        theirs = np.array(run_r("trajectory", labels | {"log_gap": np.log(rows.gap_months)} | features))
        difference = np.abs(theirs[2:] - np.append(model.coefficients, np.sqrt(np.diag(model.covariance)))).max()
        result |= {"fit, times R": theirs[0] / ours[0], "folds, times R": theirs[1] / ours[1], "differs by": difference}
    return result


def main() -> None:
    parser = parser_with_seed(__doc__)
    parser.add_argument("--patients", type=int, nargs="+", default=[6_000, 100_000])
    options = parser.parse_args()
    print(tabulate([measure(patients, options.seed) for patients in options.patients], headers="keys", floatfmt=".3g"))


if __name__ == "__main__":
    main()
