"""`dispatcher run`: from a plan file to a finished branch."""
