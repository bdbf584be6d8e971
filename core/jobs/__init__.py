"""Long jobs, such as a large import or bulk edit. A Celery worker runs each, and its caller can follow its progress."""
