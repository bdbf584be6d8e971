"""What every app stands on: audited transactions, refusals, limits, threads and wakes."""
