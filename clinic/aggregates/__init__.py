"""Figures over many patients, worked out on a schedule: the expected course and the sites’ dashboards."""
