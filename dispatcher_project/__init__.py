"""Settings, URLs, ASGI, the Celery app, `up` and the private servers."""

__version__ = "0.1.0"
