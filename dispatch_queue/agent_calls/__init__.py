"""What agents ask of the queue: long polls, the batches in which they are served, and calls on one claim."""
