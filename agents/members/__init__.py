"""People who share an owner's workspace, each in a role."""
