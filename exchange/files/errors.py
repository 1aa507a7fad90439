class UnreadableFileError(ValueError):
    """The file cannot be read as a table. The message is a sentence that names the cause."""
