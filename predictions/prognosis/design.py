"""A model's terms on every completed table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats
from predictions.prognosis.forms import Form
from predictions.prognosis.study import Study

INTERCEPT = "intercept"


@dataclass(frozen=True, slots=True)
class Design:
    """`values` is tables by terms by patients, the intercept first. `owners` names each term's column."""

    names: list[str]
    owners: list[str]
    values: Floats


def build_design(study: Study, tables: Floats, columns: Sequence[str], forms: Mapping[str, Form]) -> Design:
    names, owners, terms = [INTERCEPT], [INTERCEPT], [tables[:, 0]]
    for column in columns:
        variable, form = study.variables[column], forms.get(column, Form())
        own = variable.term_names(form)
        names += own
        owners += [column] * len(own)
        terms += [part for term in variable.terms for part in form.terms(tables[:, term])]
    return Design(names, owners, np.stack(terms, axis=1))
