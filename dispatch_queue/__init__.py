"""Config, selection, the pass, wakes and the agents' inbox."""
