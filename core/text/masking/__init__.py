"""Hides secrets, and nothing else. Start at `masker.py`, which combines what the other modules find."""
