"""One pipeline from a file to the registry: read, map columns, validate, stage, commit."""
