"""A Docker engine of the tests' own. It has no default network, so containers need `--network none`."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tests.engines.containerd import start_containerd
from tests.engines.enclosure import CACHE, Enclosure, run
from tests.engines.image import IMAGE, archive_of

PLUGINS = CACHE / "test-compose" / "bin"


class DockerEngine:
    image = IMAGE

    def __init__(self, rootfs: Path | None, folder: Path, own_network: bool = True) -> None:
        """With no `rootfs`, it begins with no image."""
        self._rootfs = rootfs
        self.enclosure = Enclosure(folder, own_network=own_network)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack.enter_context(self.enclosure))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def docker(self, *args: str, stdin: str | None = None) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
        return run("docker", f"--config={self.enclosure.data}/client", "-H", self.host, *args, stdin=stdin, env=env)

    def toml(self) -> str:
        return f'sandbox = "docker"\nimage = "{self.image}"\n'

    def derive_image(self, name: str, *command: str) -> None:
        """Makes an image of what the command leaves in a container of the tests' image."""
        self.docker("run", "--network=none", "--name=draft", self.image, *command)
        self.docker("commit", "draft", name)
        self.docker("rm", "draft")

    def containers(self, label: str) -> list[str]:
        return self.docker("ps", "--all", "--quiet", f"--filter=label={label}").split()

    def remove_containers(self, label: str) -> None:
        if containers := self.containers(label):
            self.docker("rm", "--force", *containers)

    def _start(self, enclosure: Enclosure) -> None:
        self.host = f"unix://{enclosure.sockets}/docker.sock"
        (enclosure.data / "client").mkdir()
        (enclosure.data / "client/config.json").write_text(json.dumps({"cliPluginsExtraDirs": [str(PLUGINS)]}))
        containerd = start_containerd(enclosure)
        config = enclosure.data / "daemon.json"
        config.write_text("{}")
        enclosure.start(
            "dockerd",
            "dockerd",
            f"--config-file={config}",
            f"--host={self.host}",
            f"--containerd={containerd}",
            f"--group={os.getgid()}",
            f"--data-root={enclosure.data}/docker",
            "--exec-opt=native.cgroupdriver=cgroupfs",
            "--bridge=none",
            "--iptables=false",
            "--ip6tables=false",
            "--ip-forward=false",
            "--ip-masq=false",
        )
        enclosure.wait_for("dockerd", lambda: self.docker("version"))
        if self._rootfs:
            self.docker("load", f"--input={archive_of(self._rootfs)}")
