"""Carries a browser's requests to a web server in the sandbox. Each preview has an origin of its own."""
