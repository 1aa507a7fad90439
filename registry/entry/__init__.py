"""Entering and correcting visits and details."""
