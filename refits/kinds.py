"""What a kind of fit must supply. An app lists its own as `refit_kinds` on its AppConfig."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Any

from django import forms
from django.apps import apps
from django.utils.module_loading import import_string

from refits.report import Section

if TYPE_CHECKING:
    from refits.models import Version


class RefitError(Exception):
    """The fit cannot be done, or the version cannot be used. The message is a sentence to act on."""


@dataclass(frozen=True, slots=True)
class Check:
    """A version that fails a blocking check can never be activated; failing another leaves it to an administrator."""

    name: Any
    passed: bool
    detail: Any = ""
    blocking: bool = True


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result of a fit. It is stored as JSON, and must hold no patient's data."""

    parameters: Any
    report: Any
    checks: Sequence[Check] = ()
    summary: Any = ""


@dataclass(frozen=True, slots=True)
class Fit:
    """All that a run's result may depend on. It is the same on every worker, and after a restart."""

    variant: str
    options: dict[str, Any]
    settings: dict[str, Any]
    seed: int
    as_of: int
    today: date
    active: "Version | None"
    progress: Callable[[float, Any], None]


class Kind(ABC):
    """A fit in two steps: read what it needs from the registry, then work out the version."""

    title: Any
    description: Any = ""
    needs_first_approval = False
    # Exceptions whose text is fit to show as the reason for a failure.
    refusals: tuple[type[Exception], ...] = ()
    # The fields' initial values are the defaults, and their cleaned values must be JSON.
    options_form: type[forms.Form] = forms.Form
    settings_form: type[forms.Form] = forms.Form

    def variants(self) -> Mapping[str, Any]:
        """Titles by key. Each variant has versions of its own, and the first is the default."""
        return {"": self.title}

    def definition(self, variant: str) -> str:
        """Whatever defines a variant outside the code and the database. A change in it calls for a new fit."""
        return ""

    def is_subset(self, options: dict[str, Any]) -> bool:
        """A run on part of the registry gives a report, and never the active version."""
        return False

    def count_data(self) -> str:
        """How the registry's size compares with what a version needs, if the kind can say. It may take seconds."""
        return ""

    @abstractmethod
    def prepare(self, fit: Fit) -> Any: ...

    @abstractmethod
    def finish(self, fit: Fit, prepared: Any, results: list[Any]) -> Outcome:
        """`results` are those of the chunks, in the order planned."""

    @abstractmethod
    def sections(self, version: "Version") -> Sequence[Section]: ...

    def warnings(self, version: "Version") -> Sequence[Any]:
        """What has gone wrong with the active version since it was fitted, such as drift, in sentences."""
        return []


class ChunkedKind(Kind):
    """A fit long enough to share out: between its two steps, chunks run on any workers."""

    @abstractmethod
    def plan(self, fit: Fit, prepared: Any) -> Sequence[Any]:
        """A task for each chunk."""

    @abstractmethod
    def run_chunk(self, fit: Fit, prepared: Any, task: Any) -> Any: ...


def declared_kinds() -> dict[str, str]:
    return {key: path for app in apps.get_app_configs() for key, path in getattr(app, "refit_kinds", {}).items()}


def get_kind(key: str) -> Kind:
    return _load(declared_kinds()[key])


@cache
def _load(path: str) -> Kind:
    return import_string(path)()


def defaults_of(form_class: type[forms.Form]) -> dict[str, Any]:
    return {field.name: field.initial for field in form_class()}
