"""Setting a file against what the registry holds: what is new, what is known and what conflicts."""
