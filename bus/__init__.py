"""Questions between projects that a person has linked."""
