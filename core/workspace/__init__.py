"""What a task finds in its sandbox."""
