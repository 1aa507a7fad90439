"""Multiple imputation by chained equations, within each site."""

from itertools import pairwise

import numpy as np

from predictions.prognosis.arrays import Floats, Integers
from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.kernels.matching import match
from predictions.prognosis.multinomial import draw_levels
from predictions.prognosis.study import Study, Variable

PASSES = 5
FEWEST_OBSERVED = 10

# A variable, the rows in which it is known, and the rows to fill.
Task = tuple[Variable, Integers, Integers]


def original_tables(study: Study) -> Floats:
    """The study's own completed tables, which depend on its seed alone."""
    return complete(study, study.random(0))


def complete(study: Study, random: np.random.Generator) -> Floats:
    """Completed copies of `study.values`: one if it has no gaps."""
    gaps = {name: flags for name in study.variables if (flags := study.gaps(name)).any()}
    tables = np.repeat(study.values[None], study.imputations if gaps else 1, axis=0)
    borrowed = borrowing_sites(study)
    edges = study.edges[::2]
    left_out = {name: np.isin(study.site, sites) for name, sites in borrowed.items()}
    for name, rows in left_out.items():
        # As a constant, the column drops out of those sites' regressions.
        for term in study.variables[name].terms:
            tables[:, term, rows] = 0
    for site, (low, high) in enumerate(pairwise(edges)):
        own = {name: flags[low:high] for name, flags in gaps.items() if site not in borrowed.get(name, ())}
        tasks = [
            (study.variables[name], low + np.flatnonzero(~flags), low + np.flatnonzero(flags))
            for name, flags in own.items()
            if flags.any()
        ]
        _chain(tables, tasks, random)

    tasks = []
    for name, rows in left_out.items():
        for term in study.variables[name].terms:
            tables[:, term, rows] = study.values[term, rows]
        unfilled = rows & gaps[name]
        if unfilled.all():
            raise PrognosisError(f"Column {name} has no values to impute from.")
        tasks.append((study.variables[name], np.flatnonzero(~unfilled), np.flatnonzero(unfilled)))
    _chain(tables, tasks, random)
    return tables


def borrowing_sites(study: Study) -> dict[str, list[int]]:
    """For each column, the sites that have gaps in it and too few values to fill them from their own."""
    sizes = np.diff(study.edges[::2])
    site = study.site
    borrowed = {}
    for name in study.variables:
        missing = np.bincount(site[study.gaps(name)], minlength=len(sizes))
        if sites := np.flatnonzero((missing > 0) & (sizes - missing < FEWEST_OBSERVED)).tolist():
            borrowed[name] = sites
    return borrowed


def _chain(tables: Floats, tasks: list[Task], random: np.random.Generator) -> None:
    count, terms, _ = tables.shape
    each = np.arange(count)[:, None]
    # The first column is drawn afresh before anything reads it.
    for variable, known, gaps in tasks[1:]:
        donors = known[random.integers(len(known), size=(count, len(gaps)))]
        for term in variable.terms:
            tables[:, term, gaps] = tables[each, term, donors]
    # A lone column's draw does not depend on its last one, so further passes would change nothing.
    passes = PASSES if len(tasks) > 1 else 1
    draws = [
        (
            random.standard_normal((passes, count, terms)),
            random.chisquare(np.maximum(len(known) - np.arange(terms), 1), (passes, count, terms)),
            random.random((passes, count, len(gaps))),
        )
        for _, known, gaps in tasks
    ]
    for turn in range(passes):
        for (variable, known, gaps), (normals, scales, chances) in zip(tasks, draws, strict=True):
            if len(variable.terms) > 1:
                draw_levels(tables, variable.terms, known, gaps, random)
            else:
                match(tables, variable.terms[0], known, gaps, normals[turn], scales[turn], chances[turn])
