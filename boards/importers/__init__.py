"""Plans in and out of a board. `importing` runs the three steps: `reading`, `merging` and `writing`."""
