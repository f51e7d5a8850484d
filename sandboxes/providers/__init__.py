"""Each provider only yields a way to reach an sshd. `registry.py` picks a channel's."""
