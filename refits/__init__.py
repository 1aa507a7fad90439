"""Runs, versions, checks and activation of fitted models. Knows no statistics."""
