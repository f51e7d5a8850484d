"""The tools of the team's MCP servers. Only `session` and `transports` import the SDK, which is slow to load."""
