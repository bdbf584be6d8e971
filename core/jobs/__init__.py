"""Long jobs, such as a large import. A Celery worker runs each, and its caller can follow its progress."""
