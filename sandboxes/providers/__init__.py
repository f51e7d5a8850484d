"""A provider only yields a way to reach a sandbox's sshd. `registry.py` picks the provider for a channel."""
