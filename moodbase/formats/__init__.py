"""Overrides of Django's date formats."""
