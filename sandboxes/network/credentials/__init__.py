"""Puts a credential's value in place of its placeholder, in the requests for that credential's own hosts."""
