"""Hiding secrets, and nothing else. `masker.py` puts the other files' finds together."""
