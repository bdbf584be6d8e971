"""The processes of an instance, and the commands that run them: `up` and `serve`."""
