"""Adjusted scores and scale-quality reports."""
