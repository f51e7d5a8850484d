"""The agent. Start with `loop.py`."""
