"""What the stack costs with no product in it."""
