"""One patient’s chart."""
