"""Cards that are made from a template at the times of a cron expression."""
