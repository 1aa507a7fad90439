"""Questionnaire scores adjusted for the symptoms of a physical condition: declarations, the refit, and scoring."""
