"""Reads and writes the database. Nothing here decides anything: callers read facts, decide, and write."""
