"""The Laplace log-likelihood of a logistic model with a pair of effects at each site, and its exact derivatives.

A site's rows form two cells, one for each arm. With S the covariance of its effects b, r each cell's sum of
residuals and D the diagonal of each cell's sum of w = p (1 - p), the mode satisfies b = S r, and

    K = (I + DS)^-1    M = SK    N = KD

are defined even when S is singular. The log-likelihood is log p(y | b) - r'Sr/2 - log det(I + DS)/2. Its derivatives
follow from db = K' dS r - M U dβ, where U holds each cell's sum of w x.

S = LL for a symmetric L. A triangular factor has the same maximum, but when the first arm's variance is near zero it
leaves Newton's method crawling round a flat ring.
"""

import math

import numpy as np

from predictions.prognosis.arrays import Floats, Integers
from predictions.prognosis.kernels.loops import (
    CERTAIN,
    LONGEST_STEP,
    add_cross_products,
    combine,
    dot,
    helper,
    kernel,
    risk_sums,
)

# Sums over a cell's rows, of 1 and of each term, weighted by: the residual, w, dw/dη, and the row's curvature.
RESIDUAL, WEIGHT, SKEW, CURVATURE = range(4)
PRODUCTS = 13


@kernel
def evaluate(
    design: Floats,
    outcome: Floats,
    edges: Integers,
    points: Floats,
    tables: Integers,
    modes: Floats,
    values: Floats,
    gradients: Floats,
    information: Floats,
) -> None:
    """Add to the last three arrays, for each point on its table. Only lower triangles are written.

    A point is β, the intercept first, then none, one or three entries of L (L00, L01, L11): ordinary regression, a
    random intercept, or an effect for each arm. `modes` holds each site's v, where b = Lv, from one call to the next.
    """
    terms, n = design.shape[1:]
    size = points.shape[1]
    odds, ones, slack = np.empty(n), np.empty(n), np.empty(n)
    weights, sums = np.empty((4, n)), np.empty((8, size))
    work = np.empty((PRODUCTS, size))
    for i in range(n):
        ones[i] = 1.0
    for k in range(len(tables)):
        x, point, gradient, hessian = design[tables[k]], points[k], gradients[k], information[k]
        l00 = point[terms] if size > terms else 0.0
        l01 = point[terms + 1] if size > terms + 1 else 0.0
        l11 = point[terms + 2] if size > terms + 1 else 0.0
        s00, s01, s11 = l00 * l00 + l01 * l01, l01 * (l00 + l11), l01 * l01 + l11 * l11
        combine(x, point, odds)
        value = dot(odds, outcome)
        for i in range(n):
            value -= max(odds[i] - CERTAIN, 0.0)
            odds[i] = math.exp(min(odds[i], CERTAIN))

        for site in range(len(edges) // 2):
            start, middle, stop = edges[2 * site], edges[2 * site + 1], edges[2 * site + 2]
            events0 = dot(outcome[start:middle], ones[start:middle])
            events1 = dot(outcome[middle:stop], ones[middle:stop])
            v0, v1 = modes[tables[k], site, 0], modes[tables[k], site, 1]
            for _ in range(100):
                expected0, d0 = risk_sums(odds[start:middle], ones[start:middle], l00 * v0 + l01 * v1)
                expected1, d1 = risk_sums(odds[middle:stop], ones[middle:stop], l01 * v0 + l11 * v1)
                r0, r1 = events0 - expected0, events1 - expected1
                g0, g1 = l00 * r0 + l01 * r1 - v0, l01 * r0 + l11 * r1 - v1
                a00, a11 = 1 + l00 * l00 * d0 + l01 * l01 * d1, 1 + l01 * l01 * d0 + l11 * l11 * d1
                a01 = l01 * (l00 * d0 + l11 * d1)
                determinant = a00 * a11 - a01 * a01
                step0, step1 = (a11 * g0 - a01 * g1) / determinant, (a00 * g1 - a01 * g0) / determinant
                length = max(abs(l00 * step0 + l01 * step1), abs(l01 * step0 + l11 * step1))
                damping = min(1.0, LONGEST_STEP / length)
                v0, v1 = v0 + damping * step0, v1 + damping * step1
                if not length > 1e-6:
                    break
            if math.isfinite(v0 + v1):
                modes[tables[k], site, 0], modes[tables[k], site, 1] = v0, v1
            b0, b1 = l00 * v0 + l01 * v1, l01 * v0 + l11 * v1
            value += events0 * b0 + events1 * b1 - (v0 * v0 + v1 * v1) / 2

            for arm in range(2):
                low, high = edges[2 * site + arm], edges[2 * site + arm + 1]
                value += _cell_sums(x, outcome, odds, b1 if arm else b0, low, high, weights, sums[4 * arm :])
            d0, d1, t0, t1 = sums[WEIGHT, 0], sums[4 + WEIGHT, 0], sums[SKEW, 0], sums[4 + SKEW, 0]
            determinant = (1 + d0 * s00) * (1 + d1 * s11) - d0 * d1 * s01 * s01
            value -= math.log(determinant) / 2
            k00, k01 = (1 + d1 * s11) / determinant, -d0 * s01 / determinant
            k10, k11 = -d1 * s01 / determinant, (1 + d0 * s00) / determinant
            m00, m01, m11 = s00 * k00 + s01 * k10, s00 * k01 + s01 * k11, s01 * k01 + s11 * k11

            # The determinant's own curvature joins w, so that one pass over the rows gives all cross-products.
            pull0, pull1 = m00 * t0, m11 * t1
            for arm in range(2):
                low, high = edges[2 * site + arm], edges[2 * site + arm + 1]
                own = m11 if arm else m00
                passed = m01 * pull0 + m11 * pull1 if arm else m00 * pull0 + m01 * pull1
                w, skew, curvature = weights[WEIGHT, low:high], weights[SKEW, low:high], weights[CURVATURE, low:high]
                for i in range(len(w)):
                    curvature[i] = w[i] + (own * w[i] * (1 - 6 * w[i]) - passed * skew[i]) / 2
                for j in range(terms):
                    sums[4 * arm + CURVATURE, j] = dot(x[j, low:high], curvature)
            _add_site(terms, sums, (l00, l01, l11), (k00, k01, k10, k11), (m00, m01, m11), work, gradient, hessian)
        add_cross_products(x, weights[CURVATURE], slack, hessian)
        values[k] += value


@helper
def _cell_sums(
    x: Floats, outcome: Floats, odds: Floats, effect: float, low: int, high: int, weights: Floats, sums: Floats
) -> float:
    """Fill in a cell's row weights and their first three sums. Returns its sum of log(1 - p)."""
    y, base, factor = outcome[low:high], odds[low:high], math.exp(effect)
    residual, w = weights[RESIDUAL, low:high], weights[WEIGHT, low:high]
    skew, spared = weights[SKEW, low:high], weights[CURVATURE, low:high]
    for i in range(len(y)):
        chance = 1.0 / (1.0 + base[i] * factor)
        risk = base[i] * factor * chance
        residual[i], w[i], skew[i], spared[i] = y[i] - risk, risk * chance, risk * chance * (chance - risk), chance
    for kind in range(CURVATURE):
        for j in range(len(x)):
            sums[kind, j] = dot(x[j, low:high], weights[kind, low:high])
    # One logarithm serves a long run of rows.
    total, product = 0.0, 1.0
    for i in range(len(y)):
        product *= spared[i]
        if product < 1e-200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@helper
def _add_site(
    terms: int,
    sums: Floats,
    factor: tuple[float, float, float],
    k: tuple[float, float, float, float],
    m: tuple[float, float, float],
    work: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """Add a site's gradient, and all of its information but the cross-products of the terms."""
    (l00, l01, l11), (k00, k01, k10, k11), (m00, m01, m11) = factor, k, m
    r0, d0, t0, c0 = sums[RESIDUAL, 0], sums[WEIGHT, 0], sums[SKEW, 0], sums[CURVATURE, 0]
    r1, d1, t1, c1 = sums[4 + RESIDUAL, 0], sums[4 + WEIGHT, 0], sums[4 + SKEW, 0], sums[4 + CURVATURE, 0]
    n00, n01, n11 = k00 * d0, k01 * d1, k11 * d1
    q0, q1 = k00 * m00 * t0 + k01 * m11 * t1, k10 * m00 * t0 + k11 * m11 * t1
    # Twice the gradient with respect to S.
    g00, g01, g11 = r0 * (r0 - q0) - n00, r0 * r1 - (q0 * r1 + q1 * r0) / 2 - n01, r1 * (r1 - q1) - n11

    for i in range(len(gradient)):
        # What parameter i changes directly: the cells' sums if it is in β, or E = dS if it is in L.
        u0 = u1 = skew0 = skew1 = bend0 = bend1 = e00 = e01 = e11 = 0.0
        if i < terms:
            u0, skew0, bend0 = sums[WEIGHT, i], sums[SKEW, i], sums[CURVATURE, i]
            u1, skew1, bend1 = sums[4 + WEIGHT, i], sums[4 + SKEW, i], sums[4 + CURVATURE, i]
        elif i == terms:
            e00, e01 = 2 * l00, l01
            information[i, i] -= g00
        elif i == terms + 1:
            e00, e01, e11 = 2 * l01, l00 + l11, 2 * l01
            information[i, i - 1] -= g01
            information[i, i] -= g00 + g11
        else:
            e01, e11 = l01, 2 * l11
            information[i, i - 1] -= g01
            information[i, i] -= g11
        er0, er1 = e00 * r0 + e01 * r1, e01 * r0 + e11 * r1
        db0 = k00 * er0 + k10 * er1 - m00 * u0 - m01 * u1
        db1 = k01 * er0 + k11 * er1 - m01 * u0 - m11 * u1
        dd0, dd1 = skew0 + t0 * db0, skew1 + t1 * db1
        dr0, dr1 = -u0 - d0 * db0, -u1 - d1 * db1
        if i < terms:
            gradient[i] += sums[RESIDUAL, i] + sums[4 + RESIDUAL, i] - (m00 * dd0 + m11 * dd1) / 2
        else:
            gradient[i] += (g00 * e00 + 2 * g01 * e01 + g11 * e11) / 2
        eq0, eq1 = e00 * q0 + e01 * q1, e01 * q0 + e11 * q1
        # The diagonal of dM = K'EK - M dD M, and dN = K dD K' - NEN.
        dm0 = k00 * k00 * e00 + 2 * k00 * k10 * e01 + k10 * k10 * e11 - m00 * m00 * dd0 - m01 * m01 * dd1
        dm1 = k01 * k01 * e00 + 2 * k01 * k11 * e01 + k11 * k11 * e11 - m01 * m01 * dd0 - m11 * m11 * dd1
        dn00 = k00 * k00 * dd0 + k01 * k01 * dd1 - n00 * n00 * e00 - 2 * n00 * n01 * e01 - n01 * n01 * e11
        dn11 = k10 * k10 * dd0 + k11 * k11 * dd1 - n01 * n01 * e00 - 2 * n01 * n11 * e01 - n11 * n11 * e11
        dn01 = k00 * k10 * dd0 + k01 * k11 * dd1 - n00 * n01 * e00 - (n00 * n11 + n01 * n01) * e01 - n01 * n11 * e11

        # Entry (i, j) is a sum of products: each change that parameter j makes, times a factor that belongs to i.
        changes = bend0, bend1, eq0 / 2 - er0, eq1 / 2 - er1, db0, db1, dr0, dr1, dd0, dd1, e00, e01, e11
        extra0, extra1 = bend0 - u0 + (c0 - d0) * db0, bend1 - u1 + (c1 - d1) * db1
        factors = db0, db1, dr0, dr1, extra0, extra1, eq0 / 2, eq1 / 2, dm0 / 2, dm1 / 2, dn00 / 2, dn01, dn11 / 2
        for place in range(PRODUCTS):
            work[place, i] = changes[place]
            for j in range(i + 1):
                information[i, j] += factors[place] * work[place, j]
