class PrognosisError(ValueError):
    """The data or the model cannot be analysed. The message is a sentence that names the cause."""


class NoConvergenceError(PrognosisError):
    """The data are sound, but one kind of model could not be fitted to them. Another kind may be."""

    def __init__(self, model: str) -> None:
        super().__init__(f"The {model} model did not converge. Choose another with --model, or leave that option out.")
