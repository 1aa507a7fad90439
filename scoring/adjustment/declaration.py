"""What an adjustment declares, and the models that follow from it. Imports no Django."""

import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from registry.details import CONDITIONS
from registry.instruments import Instrument, Scale
from scoring.adjustment.measures import MEASURES

FACTOR = "trait"
PUBLISHED_MODELS = ("baseline", "constrained", "full", "final")
SUMS = {
    key: measure.instrument.scales[key]
    for key, measure in MEASURES.items()
    if key in measure.instrument.scales and measure.instrument.scales[key].method == "sum"
}


class DeclarationError(ValueError):
    """The message is a sentence that says what to put right in the file."""


@dataclass(frozen=True)
class OverlapPath:
    """A direct effect of covariates on one item. One that is not `kept` is tested, but left out of the scores."""

    item: str
    covariates: tuple[str, ...]
    kept: bool = True

    @property
    def parameters(self) -> list[str]:
        return [f"{self.item} ~ {covariate}" for covariate in self.covariates]


@dataclass(frozen=True)
class Declaration:
    key: str
    title: str
    scale: Scale
    condition: str
    covariates: tuple[str, ...]
    paths: Mapping[str, OverlapPath]
    residual_pairs: tuple[tuple[str, ...], ...] = ()
    short_scale: Scale | None = None
    substitutes: Mapping[str, str] = field(default_factory=dict)
    subscales: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    published: Mapping[str, list[float]] = field(default_factory=dict)

    @property
    def instrument(self) -> Instrument:
        return MEASURES[self.scale.key].instrument

    @property
    def items(self) -> tuple[str, ...]:
        return self.scale.items

    @property
    def dropped(self) -> list[str]:
        return [name for name, path in self.paths.items() if not path.kept]

    def one_factor(self) -> str:
        return f"{FACTOR} =~ {' + '.join(self.items)}"

    def subscale_factors(self) -> str:
        return "\n".join(f"factor{n} =~ {' + '.join(items)}" for n, items in enumerate(self.subscales.values(), 1))

    def baseline(self) -> str:
        return "\n".join([self.one_factor(), *(f"{one} ~~ {other}" for one, other in self.residual_pairs)])

    def mimic(self, without: Collection[str], *, regressed: bool = False) -> str:
        """The model with covariates, the named paths being zero. The factor covaries with them unless `regressed`."""
        lines = [self.baseline(), f"{FACTOR} {'~' if regressed else '~~'} {' + '.join(self.covariates)}"]
        for name, path in self.paths.items():
            terms = (f"0*{covariate}" if name in without else covariate for covariate in path.covariates)
            lines.append(f"{path.item} ~ {' + '.join(terms)}")
        # A path fixed at zero is what marks a variable with no other as a covariate.
        used = {covariate for path in self.paths.values() for covariate in path.covariates}
        lines += [f"{self.items[0]} ~ 0*{covariate}" for covariate in self.covariates if covariate not in used]
        return "\n".join(lines)

    def substituted(self) -> "Declaration":
        def swapped(covariates: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(self.substitutes.get(covariate, covariate) for covariate in covariates)

        paths = {name: replace(path, covariates=swapped(path.covariates)) for name, path in self.paths.items()}
        return replace(self, covariates=swapped(self.covariates), paths=paths, substitutes={}, published={})


def parse_declaration(key: str, text: str) -> Declaration:
    try:
        return _declaration(key, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, DeclarationError) as fault:
        raise DeclarationError(f"The declaration {key}.toml cannot be used: {fault}.") from None


def _declaration(key: str, declared: dict[str, Any]) -> Declaration:
    optional = ("residual_pairs", "short_scale", "substitutes", "subscales", "published")
    _require_keys(declared, "the file", ("title", "scale", "condition", "covariates", "paths"), optional)
    scale = SUMS[_one_of(declared["scale"], SUMS, "scale")]
    if scale.positive_from is None or len(scale.items) < 4:
        raise DeclarationError(f"the scale needs four items or more and a screening cut-off, and {scale.key} has not")
    instrument = MEASURES[scale.key].instrument
    outside = [name for name, measure in MEASURES.items() if measure.instrument is not instrument]
    covariates = _some_of(declared["covariates"], outside, "covariates")
    short = [name for name, part in SUMS.items() if set(part.items) < set(scale.items) and part.positive_from]
    spare = [name for name in outside if name not in covariates]
    substitutes = _typed(declared.get("substitutes", {}), dict, "substitutes")
    subscales = _typed(declared.get("subscales", {}), dict, "subscales")
    pairs = _typed(declared.get("residual_pairs", []), list, "residual_pairs")
    declaration = Declaration(
        key=key,
        title=_typed(declared["title"], str, "title"),
        scale=scale,
        condition=_one_of(declared["condition"], CONDITIONS, "condition"),
        covariates=covariates,
        paths={
            name: _path(name, path, scale, covariates)
            for name, path in _typed(declared["paths"], dict, "paths").items()
        },
        residual_pairs=tuple(_some_of(pair, scale.items, "residual_pairs") for pair in pairs),
        short_scale=SUMS[_one_of(declared["short_scale"], short, "short_scale")] if "short_scale" in declared else None,
        substitutes={
            _one_of(old, covariates, "substitutes"): _one_of(new, spare, "substitutes")
            for old, new in substitutes.items()
        },
        subscales={name: _some_of(items, scale.items, f"subscales.{name}") for name, items in subscales.items()},
        published=_published(_typed(declared.get("published", {}), dict, "published"), scale),
    )
    parameters = [name for path in declaration.paths.values() for name in path.parameters]
    if len(declaration.dropped) == len(declaration.paths):
        raise DeclarationError("it needs at least one overlap path that is kept")
    if len(set(parameters)) < len(parameters):
        raise DeclarationError(f"{max(parameters, key=parameters.count)} is in two paths")
    if any(len(pair) != 2 for pair in declaration.residual_pairs):
        raise DeclarationError("each of residual_pairs must be two items")
    if subscales and (len(subscales) < 2 or set().union(*declaration.subscales.values()) != set(scale.items)):
        raise DeclarationError("subscales must be two or more, and hold every item between them")
    return declaration


def _path(name: str, declared: Any, scale: Scale, covariates: tuple[str, ...]) -> OverlapPath:
    where = f"paths.{name}"
    _require_keys(_typed(declared, dict, where), where, ("item", "covariates"), ("kept",))
    return OverlapPath(
        _one_of(declared["item"], scale.items, where),
        _some_of(declared["covariates"], covariates, where),
        _typed(declared.get("kept", True), bool, f"{where}.kept"),
    )


def _published(declared: dict[str, Any], scale: Scale) -> dict[str, list[float]]:
    for name, values in declared.items():
        numbers = [value for value in _typed(values, list, f"published.{name}") if isinstance(value, int | float)]
        if not len(numbers) == len(values) == len(PUBLISHED_MODELS):
            raise DeclarationError(
                f"published.{name} must be four numbers, for the {', '.join(PUBLISHED_MODELS)} models"
            )
    for item in scale.items if declared else ():
        if item not in declared or not (0 < declared[item][0] <= 1 and 0 < declared[item][-1] <= 1):
            raise DeclarationError(f"published needs loadings above 0 and at most 1 for {item}")
    return declared


def _require_keys(declared: dict[str, Any], where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    for name in declared:
        _one_of(name, required + optional, where)
    if absent := [name for name in required if name not in declared]:
        raise DeclarationError(f"{where} lacks {', '.join(absent)}")


def _typed(value: Any, kind: type, where: str) -> Any:
    if not isinstance(value, kind):
        words = {str: "text in quotes", list: "a list in [ ]", dict: "a table", bool: "true or false"}
        raise DeclarationError(f"{where} must be {words[kind]}")
    return value


def _one_of(value: Any, known: Collection[str], where: str) -> str:
    if _typed(value, str, where) not in known:
        choices = get_close_matches(value, known) or list(known)
        raise DeclarationError(f'"{value}" is not allowed in {where}; choose from {", ".join(choices) or "nothing"}')
    return value


def _some_of(values: Any, known: Collection[str], where: str) -> tuple[str, ...]:
    names = tuple(_one_of(value, known, where) for value in _typed(values, list, where))
    if not names or len(set(names)) < len(names):
        raise DeclarationError(f"{where} must list at least one name, and each only once")
    return names
