"""Reads a channel's name from the command line."""


def channel_key(name: str) -> str:
    """A bare name is a console channel's."""
    return name if ":" in name else f"console:{name}"
