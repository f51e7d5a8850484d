"""Starts containerd, which both Docker and Kubernetes run on."""

import json
from pathlib import Path

from tests.engines.enclosure import Enclosure

CRI = "io.containerd.grpc.v1.cri"


def start_containerd(enclosure: Enclosure, cri_settings: str = "") -> Path:
    """Returns containerd's socket. containerd serves Kubernetes only if it is given `cri_settings`, in TOML."""
    socket, config = enclosure.sockets / "containerd.sock", enclosure.data / "containerd.toml"
    disabled = ["io.containerd.internal.v1.opt"]  # It would make /opt/containerd.
    disabled += [f"io.containerd.snapshotter.v1.{name}" for name in ("aufs", "btrfs", "devmapper", "zfs")]
    if not cri_settings:
        disabled.append(CRI)
    config.write_text(f"version = 2\ndisabled_plugins = {json.dumps(disabled)}\n{cri_settings}")
    enclosure.start(
        "containerd", "containerd", f"--config={config}", f"--address={socket}", f"--root={enclosure.data}/containerd"
    )
    enclosure.wait_for("containerd", socket.exists)
    return socket
