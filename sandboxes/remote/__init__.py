"""The program that runs on a sandbox's host. It needs only Linux and the standard library of Python 3.8.

Nothing is installed on the host: `sandboxes.client.bootstrap` sends this package over SSH with each connection.
Start with `operations.py`, which lists what the bot can ask for, and `handlers.py`, which names the code that answers.
"""
