"""One claimed card, from its claim to its report. `job.py` is the place to start reading."""
