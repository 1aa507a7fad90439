"""Home: the day’s work, read from a status row for each patient."""
