"""The `search` tool, and the services behind it."""
