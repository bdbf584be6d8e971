"""One small reader for each format. None of them touches the database."""
