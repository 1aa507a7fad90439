"""Loevinger's H for pairs, items and the whole scale, with its test and standard error."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from scoring.psychometrics.mokken.scores import Scores

# Rows are handled in blocks that stay in the processor's cache; counts this small are exact in single precision.
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Association:
    """What every two items have in common. The counts are indexed [item, score, item, score]."""

    n: int
    counts: np.ndarray
    # How many people reach at least both scores.
    passes: np.ndarray
    covariance: np.ndarray
    # The largest covariance that two items' score distributions allow.
    max_covariance: np.ndarray

    @property
    def item_passes(self) -> np.ndarray:
        """How many people reach at least each score, indexed [item, score]."""
        return self.passes[:, :, 0, 0]

    def pair_terms(self) -> np.ndarray:
        """Covariance, its maximum and the product of variances for each pair: what H and z add up over a set."""
        variances = np.diag(self.covariance)
        return np.stack([self.covariance, self.max_covariance, np.outer(variances, variances)]) * (
            1 - np.eye(len(variances))
        )


@dataclass(frozen=True)
class Coefficients:
    """H, its standard error, and the z that tests it against independence (which is not H / se)."""

    h: np.ndarray
    se: np.ndarray
    z: np.ndarray


@dataclass(frozen=True)
class Scalability:
    scale: Coefficients
    items: Coefficients
    # Square matrices with NaN on the diagonal.
    pairs: Coefficients


def associate(scores: Scores) -> Association:
    n_items, n = len(scores.items), scores.n
    width = scores.steps + 1
    flat = np.zeros((n_items * width, n_items * width))
    for _, indicators in _blocks(scores):
        flat += indicators @ indicators.T
    counts = flat.reshape(n_items, width, n_items, width)
    passes = counts[:, ::-1, :, ::-1].cumsum(axis=1).cumsum(axis=3)[:, ::-1, :, ::-1]
    # A score is the number of steps passed, so a sum of products is a sum of joint passes.
    steps = passes[:, 1:, 0, 0]
    chance = np.outer(scores.sums, scores.sums) / n
    products = passes[:, 1:, :, 1:].sum(axis=(1, 3))
    max_products = np.minimum.outer(steps, steps).sum(axis=(1, 3))
    return Association(n, counts, passes, (products - chance) / (n - 1), (max_products - chance) / (n - 1))


def h_and_z(terms: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """H and z from `Association.pair_terms`, added up over any set of pairs."""
    return terms[0] / terms[1], terms[0] * np.sqrt((n - 1) / terms[2])


def scalability(scores: Scores, association: Association) -> Scalability:
    """The errors are those of Kuijpers, Van der Ark and Croon (2013), without their table of response patterns.

    A person's weighted Guttman errors on items i and j are f = g[i, x_i, j] + g[j, x_j, i] − x_i x_j, where g counts
    the steps of j that are more popular than those passed on i. With y the centred scores, that person's influence
    on H is H f − (1 − H) y_i y_j. Both parts add up over pairs, so one matrix product serves all items.
    """
    n, n_items = scores.n, len(scores.items)
    terms = association.pair_terms()
    item_terms, scale_terms = terms.sum(axis=2), terms.sum(axis=(1, 2)) / 2
    terms[:, np.arange(n_items), np.arange(n_items)] = np.nan
    (pair_h, pair_z), (item_h, item_z), (h, z) = (h_and_z(part, n) for part in (terms, item_terms, scale_terms))

    easier = _easier_steps(association.item_passes[:, 1:])
    means = scores.sums / n
    levels = np.arange(scores.steps + 1)
    centred = levels - means[:, None]
    errors = easier[:, :, :, None] + easier.transpose(2, 0, 1)[:, None] - np.outer(levels, levels)[:, None]
    influence = _influence(pair_h[:, None, :, None], errors, np.multiply.outer(centred, centred))
    pair_squares = (association.counts * influence**2).sum(axis=(1, 3))

    # Column i adds up g over every pair that holds item i.
    weights = easier + easier.sum(axis=2, keepdims=True) * np.eye(n_items)[:, None]
    weights = weights.reshape(-1, n_items).T.astype(np.float32)
    item_squares, scale_squares = np.zeros(n_items), 0.0
    for block, indicators in _blocks(scores):
        values = block.astype(float)
        errors = weights @ indicators - values * (values.sum(axis=0) - values)
        values -= means[:, None]
        products = values * (values.sum(axis=0) - values)
        influence = _influence(item_h[:, None], errors, products)
        item_squares += np.einsum("in,in->i", influence, influence)
        scale_squares += (_influence(h, errors.sum(axis=0), products.sum(axis=0)) ** 2).sum() / 4

    # (n − 1) times the largest covariance is the number of Guttman errors expected under independence.
    return Scalability(
        scale=Coefficients(h, np.sqrt(scale_squares) / ((n - 1) * scale_terms[1]), z),
        items=Coefficients(item_h, np.sqrt(item_squares) / ((n - 1) * item_terms[1]), item_z),
        pairs=Coefficients(pair_h, np.sqrt(pair_squares) / ((n - 1) * terms[1]), pair_z),
    )


def _influence(h: np.ndarray, errors: np.ndarray, products: np.ndarray) -> np.ndarray:
    return h * errors - (1 - h) * products


def _easier_steps(passes: np.ndarray) -> np.ndarray:
    """g[i, score, j]: pairs of a step passed on i and a more popular step of j. Equal popularity counts a half."""
    n_items, steps = passes.shape
    per_step = ((1 - np.sign(np.subtract.outer(passes, passes))) / 2).sum(axis=3) * (1 - np.eye(n_items))[:, None]
    easier = np.zeros((n_items, steps + 1, n_items))
    easier[:, 1:] = per_step.cumsum(axis=1)
    return easier


def _blocks(scores: Scores) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of people: their scores, and a 0/1 row for every item and score."""
    levels = np.arange(scores.steps + 1, dtype=np.int8)[:, None]
    for start in range(0, scores.n, BLOCK_ROWS):
        block = scores.values[:, start : start + BLOCK_ROWS]
        yield block, (block[:, None] == levels).reshape(-1, block.shape[1]).astype(np.float32)
