"""Classifies a command as read, write or risky, and gives the reason. Start at `judge.py`.

This package never runs a command, and reads no file but its own `rules.txt`.
"""
