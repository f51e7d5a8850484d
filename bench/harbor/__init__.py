"""shellhand as an agent in Harbor. docs/agent.md says how to run it."""
