"""Shows the terminal as people see it: keys by their names, and screens as cells and pictures."""
