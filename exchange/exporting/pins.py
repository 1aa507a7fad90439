"""The moment at which an export reads the registry, and the sealed tokens that carry it between requests."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from exchange.exporting.schema import ExportError
from exchange.models import Project


@dataclass(frozen=True)
class Pin:
    """`active` and `latest` hold ids of versions. `activations` counts each adjustment's, for scores "as shown"."""

    as_of: int
    active: list[int]
    latest: list[int]
    activations: dict[str, int] | None = None
    revision: int = 0
    snapshot: int | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def has_basis_of(self, other: Self) -> bool:
        """Whether a patient whose record is unchanged has the same rows under both."""
        return replace(self, as_of=other.as_of, snapshot=other.snapshot) == other


def seal(project: Project, purpose: str, content: Any) -> str:
    """Encrypted, not just signed: change numbers count the registry's saves, and so would date a visit."""
    plain = json.dumps([project.pk, purpose, content], separators=(",", ":")).encode()
    return Fernet(settings.ENCRYPTION_KEY).encrypt_at_time(plain, 0).decode().rstrip("=")


def unseal(project: Project, purpose: str, token: str, parameter: str) -> Any:
    try:
        *meant_for, content = json.loads(
            Fernet(settings.ENCRYPTION_KEY).decrypt(token.encode() + b"=" * (-len(token) % 4))
        )
    except InvalidToken:
        meant_for = []
    if meant_for != [project.pk, purpose]:
        raise ExportError(f"This is not a {purpose} that this project was given.", parameter)
    return content
