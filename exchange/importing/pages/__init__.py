"""The upload, preview and history pages."""
