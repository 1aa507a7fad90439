"""Model files in lavaan's notation, and the parameters that a model has without naming them."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from scoring.psychometrics.errors import PsychometricsError

LOADING, REGRESSION, COVARIANCE = "=~", "~", "~~"
CONSTANT = "1"
MAX_VARIABLES = 100
MAX_CHARACTERS = 200_000

NAME = re.compile(r"[^\W\d][\w.]*")
OPERATOR = re.compile(r"(=~|~~|~)")


class Term(NamedTuple):
    """One parameter: free unless `value` fixes it. An intercept is a regression on the constant."""

    left: str
    operator: str
    right: str
    value: float | None = None
    label: str | None = None

    @property
    def name(self) -> str:
        return f"{self.left} {self.operator} {self.right}"

    @property
    def cell(self) -> tuple[str, str, bool]:
        """(effect, cause, True) for a path, whichever way it was written; (one, other, False) for a covariance."""
        if self.operator == LOADING:
            return self.right, self.left, True
        return self.left, self.right, self.operator == REGRESSION


def covariance(one: str, other: str, value: float | None = None) -> Term:
    return Term(min(one, other), COVARIANCE, max(one, other), value)


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True)
class Model:
    written: tuple[Term, ...]

    @cached_property
    def factors(self) -> tuple[str, ...]:
        return _distinct(term.left for term in self.written if term.operator == LOADING)

    @cached_property
    def observed(self) -> tuple[str, ...]:
        names = (name for term in self.written for name in (term.left, term.right))
        return _distinct(name for name in names if name not in self.factors and name != CONSTANT)

    @cached_property
    def indicators(self) -> tuple[str, ...]:
        return _distinct(t.right for t in self.written if t.operator == LOADING and t.right not in self.factors)

    @cached_property
    def predicted(self) -> frozenset[str]:
        return frozenset(t.cell[0] for t in self.written if t.operator != COVARIANCE and t.right != CONSTANT)

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        causes = (term.right for term in self.written if term.operator == REGRESSION)
        return _distinct(name for name in causes if name in self.observed and name not in self.predicted)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """What the file says, followed by the variances, covariances and intercepts that go without saying."""
        roots = [factor for factor in self.factors if factor not in self.predicted]
        implied = [
            *(covariance(name, name) for name in self.observed + self.factors),
            *(covariance(*pair) for pair in combinations(roots, 2)),
            *(covariance(*pair) for pair in combinations(self.covariates, 2)),
            *(Term(name, REGRESSION, CONSTANT) for name in self.observed),
            *(Term(name, REGRESSION, CONSTANT, 0.0) for name in self.factors),
        ]
        taken = {term.cell for term in self.written}
        return self.written + tuple(term for term in implied if term.cell not in taken)


def parse_model(text: str) -> Model:
    """Read `f =~ a + b`, `y ~ x` and `a ~~ b` statements, whose terms may be prefixed `0.6*`, `NA*` or `label*`."""
    if len(text) > MAX_CHARACTERS:
        raise PsychometricsError(f"The model is longer than {MAX_CHARACTERS:,} characters; is this the right file?")
    terms: dict[tuple[str, str, bool], Term] = {}
    freed = set()
    for line, statement in _statements(text):
        try:
            for term, prefix in _terms(statement):
                terms[term.cell] = _prefixed(terms.get(term.cell, term), prefix)
                if prefix == "NA":
                    freed.add(term.cell)
                if term.cell in freed and terms[term.cell].value is not None:
                    raise PsychometricsError(f"{term.name} is both fixed and freed")
        except PsychometricsError as fault:
            raise PsychometricsError(f"Line {line} of the model: {fault}.") from None
    if not terms:
        raise PsychometricsError("The model is empty. Write a statement such as: mood =~ item1 + item2 + item3")

    markers = {term.left: term for term in reversed(terms.values()) if term.operator == LOADING}
    for marker in markers.values():
        if marker.value is None and marker.cell not in freed:
            terms[marker.cell] = marker._replace(value=1.0)
    # Terms that share a label are one parameter, so fixing one fixes them all.
    fixed = {term.label: term.value for term in terms.values() if term.label and term.value is not None}
    for term in terms.values():
        if term.label in fixed and term.value not in (None, fixed[term.label]):
            raise PsychometricsError(f"The terms labelled {term.label} are fixed at different values.")
    model = Model(tuple(t._replace(value=fixed[t.label]) if t.label in fixed else t for t in terms.values()))
    if len({name for cell in terms for name in cell[:2]} - {CONSTANT}) > MAX_VARIABLES:
        raise PsychometricsError(f"A model may have at most {MAX_VARIABLES} variables.")
    if not model.observed:
        raise PsychometricsError("The model has no observed variable.")
    return model


def _statements(text: str) -> list[tuple[int, str]]:
    statements: list[tuple[int, str]] = []
    for number, line in enumerate(text.splitlines(), 1):
        for part in filter(None, (part.strip() for part in line.partition("#")[0].split(";"))):
            if statements and (statements[-1][1].endswith(("+", "~")) or part.startswith("+")) and "~" not in part:
                statements[-1] = statements[-1][0], f"{statements[-1][1]} {part}"
            else:
                statements.append((number, part))
    return statements


def _terms(statement: str) -> Iterator[tuple[Term, str | None]]:
    parts = OPERATOR.split(statement)
    if len(parts) != 3:
        raise PsychometricsError(f'"{statement[:60]}" needs exactly one of =~, ~ and ~~')
    lefts, operator, rights = parts
    for left in (name.strip() for name in lefts.split("+")):
        for written in rights.split("+"):
            prefix, star, right = (part.strip() for part in written.rpartition("*"))
            for name in (left,) if (operator, right) == (REGRESSION, CONSTANT) else (left, right):
                if not name:
                    raise PsychometricsError(f'a name is missing in "{statement[:60]}"')
                if not NAME.fullmatch(name):
                    raise PsychometricsError(f'"{name[:60]}" is not the name of a variable')
            if left == right and operator != COVARIANCE:
                raise PsychometricsError(f"{left} cannot predict itself")
            term = covariance(left, right) if operator == COVARIANCE else Term(left, operator, right)
            yield term, prefix if star else None


def _prefixed(term: Term, prefix: str | None) -> Term:
    if prefix is None or prefix == "NA":
        return term
    if NAME.fullmatch(prefix):
        if term.label not in (None, prefix):
            raise PsychometricsError(f"{term.name} has two labels")
        return term._replace(label=prefix)
    try:
        value = float(prefix)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise PsychometricsError(f'"{prefix[:60]}" before * is not a number, NA or a label')
    if term.value not in (None, value):
        raise PsychometricsError(f"{term.name} is fixed at two values")
    return term._replace(value=value)
