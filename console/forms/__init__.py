"""What a person can type, and how it becomes the arguments of a lifecycle verb."""
