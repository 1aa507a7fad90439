"""Questionnaires that patients answer themselves, through single-use links."""
