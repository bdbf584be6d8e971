"""`dispatcher service`: keeps `up` or a `work` line running under systemd or launchd."""
