"""One small reader for each tracker or tool that stores its tasks as JSON, CSV or files."""
