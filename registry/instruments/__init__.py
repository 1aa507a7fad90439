"""The instruments, each declared once in `declarations/`. Imports no Django.

Answers travel as a float matrix with a row per response and a column per item, where NaN is a blank and the
infinities stand for `UNABLE` and `NOT_DONE`. So `numpy.isfinite` means "has a number", in answers and scores alike.
"""

from registry.instruments.instrument import NOT_DONE, UNABLE, Band, Instrument, Item, Option, Scale, describe
from registry.instruments.loading import load_instruments

INSTRUMENTS = load_instruments()

__all__ = ["INSTRUMENTS", "NOT_DONE", "UNABLE", "Band", "Instrument", "Item", "Option", "Scale", "describe"]
