"""Settings, URLs, the Celery app, the command line and the demo."""

__version__ = "0.1.0"
