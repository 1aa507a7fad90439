"""Whether the difference between two scores is more than measurement error."""

import numpy as np
from numpy.typing import ArrayLike

from clinic.aggregates.rates import Z_95
from registry.instruments import Instrument, Scale
from registry.instruments.instrument import Floats
from scoring.scales.norms import ScaleNorms


def tracked_scales(instrument: Instrument) -> list[Scale]:
    """The scores that are followed over time. One with a cut-off and no bands, like the PHQ-2, only screens."""
    scales = instrument.scales.values()
    return [scale for scale in scales if not scale.export_only and (scale.bands or scale.positive_from is None)]


def reliable_from(scale: Scale, before: ArrayLike, after: ArrayLike, norms: ScaleNorms) -> Floats:
    """The smallest reliable change in whole points, or NaN where nothing is known.

    A published threshold comes first. Without one, the registry's errors of measurement give Jacobson and Truax's.
    """
    if scale.reliable_change is not None:
        return np.full(np.shape(after), float(scale.reliable_change))
    error = np.hypot(norms.error(scale.key, before), norms.error(scale.key, after))
    return np.asarray(np.floor(Z_95 * error) + 1)
