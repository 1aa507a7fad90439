"""The shape in which a numeric predictor enters a model: linear, or a fractional polynomial."""

from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats

LINEAR = (1.0,)


@dataclass(frozen=True, slots=True)
class Form:
    """Powers of `z = (x + shift) / scale`. Power 0 is `log z`; a repeated power's second term is `z^p log z`."""

    powers: tuple[float, ...] = LINEAR
    shift: float = 0.0
    scale: float = 1.0

    @property
    def kind(self) -> str:
        return "linear" if self.powers == LINEAR else f"fp{len(self.powers)}"

    def term_names(self, name: str) -> list[str]:
        return [name] if self.powers == LINEAR else [f"{name}:{place + 1}" for place in range(len(self.powers))]

    def terms(self, values: Floats) -> list[Floats]:
        if self.powers == LINEAR:
            return [values]
        z = (values + self.shift) / self.scale
        terms = [z**power if power else np.log(z) for power in self.powers]
        if len(set(self.powers)) < len(self.powers):
            terms[1] = terms[0] * np.log(z)
        return terms
