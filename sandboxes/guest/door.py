"""Becomes an sshd on stdin and stdout, in a container. Its keys and settings come first, after their size."""

import json
import os
import tempfile

if __name__ == "__main__":
    size = b""
    while not size.endswith(b"\n"):
        size += os.read(0, 1) or os._exit(1)
    data = b""
    while len(data) < int(size):  # Never past it: the rest is sshd's.
        data += os.read(0, int(size) - len(data)) or os._exit(1)
    given = json.loads(data)
    for folder in ("/run/sshd", "/run/shellhand"):
        os.makedirs(folder, exist_ok=True)
    # sshd would drop the image's own variables.
    image = {
        name: value for name, value in os.environ.items() if value.isprintable() and not name.startswith("KUBERNETES_")
    }
    variables = " ".join(
        json.dumps(f"{name}={value}", ensure_ascii=False) for name, value in {**image, **given["variables"]}.items()
    )
    given["files"]["sshd_config"] += f"SetEnv {variables}\n"
    for name, content in given["files"].items():
        descriptor, draft = tempfile.mkstemp(dir="/run/shellhand")
        os.write(descriptor, content.encode())
        os.replace(draft, f"/run/shellhand/{name}")
    os.execv("/usr/sbin/sshd", ["/usr/sbin/sshd", "-i", "-e", "-f", "/run/shellhand/sshd_config"])
