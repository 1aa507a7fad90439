from exchange.models.imports import Import, SavedMapping

__all__ = ["Import", "SavedMapping"]
