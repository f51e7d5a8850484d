"""What the core needs from the world outside it. Each file holds one small interface and its records."""
