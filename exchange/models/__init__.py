from exchange.models.imports import Import, SavedMapping
from exchange.models.projects import Participant, Project, Snapshot, SnapshotPart
from exchange.models.tokens import Receipt, Token

__all__ = ["Import", "Participant", "Project", "Receipt", "SavedMapping", "Snapshot", "SnapshotPart", "Token"]
