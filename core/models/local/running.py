"""Finds a model server that is already running on this machine."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass

_PORTS = {"Ollama": 11434, "LM Studio": 1234}
_TIMEOUT_SECONDS = 1


@dataclass(frozen=True)
class RunningModel:
    server: str
    url: str
    name: str


def find_running_models() -> list[RunningModel]:
    return [
        RunningModel(server, f"http://127.0.0.1:{port}/v1", name)
        for server, port in _PORTS.items()
        for name in _models_at(port)
        if "embed" not in name.lower() and name.isprintable() and " " not in name
    ]


def _models_at(port: int) -> list[str]:
    """Anything may be listening there."""
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request("GET", "/v1/models")
            listing = json.loads(connection.getresponse().read(2**20))
        return [str(model["id"]) for model in listing["data"]]
    except (OSError, http.client.HTTPException, ValueError, LookupError, TypeError):
        return []
