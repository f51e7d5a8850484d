"""shellhand as an agent in Harbor. docs/performance.md says how to run it."""
