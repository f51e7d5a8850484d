"""Decides on each request that a sandbox sends to the host of a credential, and logs it."""
