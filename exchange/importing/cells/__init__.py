"""Turning the text of mapped columns into patients, days, answers and details."""
