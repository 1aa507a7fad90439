"""The geometry of the final model's path diagram: the factor on the left, then items, then covariates."""

from dataclasses import dataclass
from typing import NamedTuple

from scoring.adjustment.declaration import FACTOR, Declaration
from scoring.adjustment.report.common import Part, label, standardised

WIDTH, ROW, TOP = 960, 54, 34
FACTOR_RIGHT, ITEM_LEFT, ITEM_RIGHT, COVARIATE_LEFT, COVARIATE_RIGHT = 130, 255, 500, 760, 950


class Box(NamedTuple):
    x: int
    y: int
    width: int
    text: str


class Arrow(NamedTuple):
    shape: str  # an SVG path
    kind: str
    x: int  # where its label goes
    y: int
    text: str


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    middle: int
    boxes: list[Box]
    arrows: list[Arrow]
    correlations: list[tuple[str, str]]


def path_diagram(declaration: Declaration, estimates: Part) -> Diagram:
    def number(name: str) -> str:
        value = standardised(estimates, name)
        return "–" if value is None else f"{value:z.2f}".replace("-", "−")

    def between(one: str, other: str) -> str:
        return number(" ~~ ".join(sorted((one, other))))

    def straight(kind: str, start: tuple[int, int], end: tuple[int, int], share: float, text: str) -> Arrow:
        x, y = (round(a + share * (b - a)) for a, b in zip(start, end, strict=True))
        return Arrow("M{} {} L{} {}".format(*start, *end), kind, x, y, text)

    height = max(len(declaration.items), len(declaration.covariates)) * ROW + 14
    items, covariates = (
        {name: TOP + round((index + 0.5) * (height - 14) / len(names)) - ROW // 2 for index, name in enumerate(names)}
        for names in (declaration.items, declaration.covariates)
    )
    middle = height // 2
    arrows = [
        straight("loading", (FACTOR_RIGHT, middle), (ITEM_LEFT, y), 0.68, number(item)) for item, y in items.items()
    ]
    for name, path in declaration.paths.items():
        for covariate, parameter in zip(path.covariates, path.parameters, strict=True) if path.kept else ():
            ends = (COVARIATE_LEFT, covariates[covariate]), (ITEM_RIGHT, items[path.item])
            arrows.append(straight("overlap", *ends, 0.56, f"{name} {number(parameter)}"))
    for pair in declaration.residual_pairs:
        top, bottom = sorted(items[item] for item in pair)
        top, bottom = top + 9, bottom - 9
        bulge = ITEM_RIGHT + 28 + (bottom - top) // 4
        shape = f"M{ITEM_RIGHT} {top} C{bulge} {top} {bulge} {bottom} {ITEM_RIGHT} {bottom}"
        arrows.append(Arrow(shape, "shared", (3 * bulge + ITEM_RIGHT) // 4 + 2, (top + bottom) // 2, between(*pair)))
    boxes = [Box(ITEM_LEFT, y, ITEM_RIGHT - ITEM_LEFT, label(name)) for name, y in items.items()]
    boxes += [Box(COVARIATE_LEFT, y, COVARIATE_RIGHT - COVARIATE_LEFT, label(name)) for name, y in covariates.items()]
    return Diagram(WIDTH, height, middle, boxes, arrows, [(label(name), between(FACTOR, name)) for name in covariates])
