"""Deciding what each column of a file holds."""
