"""The `relapse` refit: the PREDICTR protocol on the registry's own first remissions."""
