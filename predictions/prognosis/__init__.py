"""Prognostic models, imputation and validation: arrays in, dataclasses out. Imports no Django."""
