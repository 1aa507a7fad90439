"""Finding, enrolling, merging and transferring patients."""
