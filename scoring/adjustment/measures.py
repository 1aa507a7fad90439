"""The scores and single ratings that can serve as covariates. Imports no Django."""

from dataclasses import dataclass

import numpy as np

from registry.details import CONDITIONS
from registry.instruments import INSTRUMENTS, Instrument


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    unit: str
    instrument: Instrument
    # A test that a patient may be unable to do. Its results have a long tail, so scoring limits them.
    is_test: bool = False
    higher_is_better: bool = False

    def values(self, answers: np.ndarray) -> np.ndarray:
        if self.key in self.instrument.scales:
            return self.instrument.score(answers, self.key).values
        return answers[:, self.instrument.columns[self.key]]


def condition_in_a_sentence(condition: str) -> str:
    label = CONDITIONS[condition]
    return label[0].lower() + label[1:]


def _measures(instrument: Instrument) -> list[Measure]:
    ratings = [item for item in instrument.items if item.role == "answer" and not item.can_be_unable]
    measures = [Measure(item.key, item.label, item.unit, instrument) for item in ratings]
    for scale in instrument.scales.values():
        is_test = any(instrument.item(key).can_be_unable for key in scale.items)
        measures.append(Measure(scale.key, scale.label, scale.unit, instrument, is_test, scale.higher_is_better))
    return measures


MEASURES = {measure.key: measure for instrument in INSTRUMENTS.values() for measure in _measures(instrument)}
