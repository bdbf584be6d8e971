"""What runs on an agent's machine: a plain HTTP client."""
