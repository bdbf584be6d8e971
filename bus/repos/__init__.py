"""The repositories in which projects' agents work."""
