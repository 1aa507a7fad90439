"""One logistic model fitted to every completed table: multilevel, GEE, with robust errors, or ordinary."""

from dataclasses import dataclass, replace

import numpy as np

from predictions.prognosis.arrays import Floats, Integers, logit
from predictions.prognosis.design import Design
from predictions.prognosis.errors import NoConvergenceError, PrognosisError
from predictions.prognosis.kernels import laplace
from predictions.prognosis.newton import Maxima, invert, maximise

# The square root of the sites' covariance starts away from zero, where its gradient vanishes.
START_FACTOR = {1: [0.3], 2: [0.3, 0.05, 0.3]}
# This little information for each patient, about some combination of standardised terms, is none at all.
UNIDENTIFIED = 1e-10


@dataclass(frozen=True, slots=True)
class Fits:
    """Each array has a first axis over the tables. `site_effects` are the sites' conditional modes."""

    model: str
    estimates: Floats
    covariances: Floats
    log_likelihoods: Floats | None = None
    site_covariances: Floats | None = None
    site_effects: Floats | None = None
    working_correlations: Floats | None = None


def fit(model: str, design: Design, outcome: Floats, edges: Integers, *, arms: int, tolerance: float = 1e-6) -> Fits:
    """Fit with one effect a site, or with `arms` of 2 a pair. Rows are in order of cell, as in a `Study`."""
    # On centred and scaled terms, one tolerance suits every unit of measurement.
    first = design.values[0]
    centre = first.mean(axis=1)
    centre[0] = 0
    x = design.values - centre[:, None]
    spread = np.sqrt(np.vecdot(x[0], x[0]) / len(outcome))
    spread[spread <= 1e-12 * np.abs(centre)] = np.inf
    x *= (1 / spread)[:, None]
    to_raw = np.diag(1 / spread)
    to_raw[0, 1:] = -centre[1:] / spread[1:]

    fits = _multilevel(x, outcome, edges, arms, tolerance) if model == "multilevel" else None
    if fits is None:
        # Faults of the data show in the ordinary model too, and no other model would mend them.
        fits = _ordinary(x, outcome, design.names, tolerance)
    if model in ("gee", "robust"):
        from predictions.prognosis import marginal

        site = np.repeat(np.arange(len(edges) // 2), np.diff(edges[::2]))
        fits = (marginal.gee if model == "gee" else marginal.robust)(x, outcome, site, fits)
    if fits.model != model:
        raise NoConvergenceError(model)
    return replace(fits, estimates=fits.estimates @ to_raw.T, covariances=to_raw @ fits.covariances @ to_raw.T)


def _multilevel(x: Floats, outcome: Floats, edges: Integers, arms: int, tolerance: float) -> Fits | None:
    terms = x.shape[1]
    found, modes = _climb(x, outcome, edges, START_FACTOR[arms], tolerance)
    if not _identified(found, x):
        return None
    factors = found.position[:, terms + np.add.outer(range(arms), range(arms))]
    return Fits(
        "multilevel",
        found.position[:, :terms],
        invert(found.information)[:, :terms, :terms],
        found.value,
        site_covariances=factors @ factors,
        site_effects=modes[:, :, :arms] @ factors,
    )


def _ordinary(x: Floats, outcome: Floats, names: list[str], tolerance: float) -> Fits:
    sizes, combinations = np.linalg.eigh(x @ x.transpose(0, 2, 1))
    for size, combination in zip(sizes, combinations, strict=True):
        if size[0] <= 10 * UNIDENTIFIED * size[-1]:
            involved = _leading(names, combination[:, 0], 1e-3)
            cause = "is constant, and so collinear with the intercept" if len(involved) == 1 else "are collinear"
            raise PrognosisError(f"{_subject(involved)} {cause}. Leave one column out.")
    found, _ = _climb(x, outcome, np.array([0, len(outcome), len(outcome)]), [], tolerance)
    if not _identified(found, x):
        runaway = found.position[np.abs(found.position).max(axis=1).argmax()]
        involved = _leading(names, runaway, 0.3)
        raise PrognosisError(
            f"There is separation: the outcome is predicted perfectly, for some or all patients, by "
            f"{', '.join(involved)}. Leave that out, merge its rare levels, or wait for more data."
        )
    return Fits("ordinary", found.position, invert(found.information), found.value)


def _climb(x: Floats, outcome: Floats, edges: Integers, factor: list[float], tolerance: float) -> tuple[Maxima, Floats]:
    """Maximise on each table, and return the sites' modes too."""
    count, terms, _ = x.shape
    size = terms + len(factor)
    modes = np.zeros((count, len(edges) // 2, 2))

    def evaluate(points: Floats, tables: Integers) -> tuple[Floats, Floats, Floats]:
        out = np.zeros(len(tables)), np.zeros((len(tables), size)), np.zeros((len(tables), size, size))
        laplace.evaluate(x, outcome, edges, points, tables, modes, *out)
        return out

    start = np.array([[logit(outcome.mean()), *[0.0] * (terms - 1), *factor]])
    if count > 1:
        # The tables differ little, so the first one's answer is a good start for all.
        first = maximise(evaluate, start, tolerance=1e-2)
        if first.converged[0]:
            start = first.position
            modes[1:] = modes[0]
    return maximise(evaluate, start.repeat(count, axis=0), tolerance=tolerance), modes


def _identified(found: Maxima, x: Floats) -> bool:
    _, terms, n = x.shape
    if not found.converged.all():
        return False
    curvature = np.linalg.eigvalsh(found.information[:, :terms, :terms])
    return bool((curvature[:, 0] > UNIDENTIFIED * n).all())


def _leading(names: list[str], direction: Floats, share: float) -> list[str]:
    sizes = np.abs(direction[1:])
    return [name for name, size in zip(names[1:], sizes, strict=True) if size >= share * sizes.max()]


def _subject(names: list[str]) -> str:
    return f"The term {names[0]}" if len(names) == 1 else f"The terms {', '.join(names)}"
