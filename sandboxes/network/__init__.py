"""The proxy that is a sandbox's only way out, and the rules that it applies."""
