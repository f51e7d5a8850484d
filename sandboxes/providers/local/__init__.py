"""The `local` provider: a sandbox on the bot's own machine, isolated by bubblewrap."""
