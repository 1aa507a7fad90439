class PrognosisError(ValueError):
    """The data or the model cannot be analysed. The message is a sentence that names the cause."""
