"""The owner's commands. Each is a client of the REST API, and imports no Django while a server answers."""
