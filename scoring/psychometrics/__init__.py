"""SEM, EFA, Mokken analysis, reliability and equating: arrays in, dataclasses out. Imports no Django."""
