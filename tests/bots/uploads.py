"""Looks at what the bot has saved in a sandbox that is in memory."""


def saved(pool):
    """Returns the name and content of each file under ~/uploads, in any of the pool's sandboxes."""
    files = [file for sandbox in pool._sandboxes.values() for file in sandbox.files.items()]
    return sorted((path.rpartition("/")[2], data) for path, data in files if "/uploads/" in path)
