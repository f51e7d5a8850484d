"""Judges one program with its arguments, by `rules.txt` or by a handler. Start at `dispatch.py`."""
