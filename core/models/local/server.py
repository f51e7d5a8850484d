"""Usage: server.py WEIGHTS

Serves a model on loopback, prints its address and key, and ends when stdin closes. It is a process of its own
because llama.cpp writes to stderr and can abort.
"""

import os
import secrets
import sys

import xllamacpp


def main(weights: str) -> None:
    key = secrets.token_hex()  # Any web page in a local browser could reach the server otherwise.
    parameters = xllamacpp.CommonParams()
    parameters.model.path = weights
    parameters.n_ctx = 4096
    parameters.cache_ram_mib = 512
    parameters.api_keys = [key]
    parameters.ui = False
    parameters.verbosity = 1
    server = xllamacpp.Server(parameters)
    print("serving", server.listening_address, key, flush=True)
    sys.stdin.read()
    os._exit(0)  # Don't wait for a reply that is still being written.


if __name__ == "__main__":
    main(sys.argv[1])
