"""Judges Python code, as far as its plain calls show what it does. Start at `calls.py`."""
