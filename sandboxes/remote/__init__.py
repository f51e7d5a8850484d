"""The program that runs on a sandbox's host: Linux, Python 3.8 or later, standard library only.

Nothing is installed there. `sandboxes.link` sends this package over SSH with each connection.
"""
