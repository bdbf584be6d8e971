"""Task lists in Markdown."""
