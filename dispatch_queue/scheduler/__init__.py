"""Which card goes to which agent: `snapshot` reads, `planning` and `selection` choose, and `passes` offers."""
