"""The specification of a sandbox's pod."""

from typing import Any

from core.settings.channel_settings import ChannelSettings
from sandboxes.providers.container import CAPABILITIES, HOME

# People usually work in these folders too. The claim holds the home, and holds them in a folder of the home that an
# empty volume hides from the sandbox.
KEPT_BESIDE_HOME = ("/home", "/srv", "/opt", "/usr/local", "/tmp")
_STORE = ".shellhand-folders"
# Each kept folder begins as a copy of the image's, since its mount hides what the image has there.
_FILL_SCRIPT = f"""
for folder in {" ".join(KEPT_BESIDE_HOME)}; do
  kept={HOME}/{_STORE}$folder
  if [ ! -d $kept ]; then
    mkdir -p $folder ${{kept%/*}}
    rm -rf $kept.part
    cp -a $folder/. $kept.part
    mv $kept.part $kept
  fi
done
"""
# This is all the room for system packages on GKE Autopilot, which lowers the limit to the request and allows 10 GiB.
# Elsewhere, that much would leave a small node room for very few sandboxes.
_RESERVED_DISK_MB = 4096
_SECURITY_CONTEXT = {
    "runAsUser": 0,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": CAPABILITIES},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def pod_spec(
    rules: ChannelSettings, image: str, claim: str, command: list[str], variables: dict[str, str]
) -> dict[str, Any]:
    common = {"image": image, "resources": _resources(rules), "securityContext": _SECURITY_CONTEXT}
    home = {"name": "home", "mountPath": HOME}
    kept = [{"name": "home", "mountPath": folder, "subPath": f"{_STORE}{folder}"} for folder in KEPT_BESIDE_HOME]
    cover = {"name": "cover", "mountPath": f"{HOME}/{_STORE}"}
    fill = {"name": "fill", "command": ["sh", "-ec", _FILL_SCRIPT], "volumeMounts": [home]}
    sandbox = {
        "name": "sandbox",
        "command": command,
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [home, *kept, cover],
    }
    return {
        "initContainers": [{**common, **fill}],
        "containers": [{**common, **sandbox}],
        "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": claim}}, {"name": "cover", "emptyDir": {}}],
        "hostname": "sandbox",
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
    }


def _resources(rules: ChannelSettings) -> dict[str, dict[str, str]]:
    return {
        "requests": {
            "cpu": "100m",
            "memory": f"{rules.memory_mb // 4}Mi",
            "ephemeral-storage": f"{min(rules.disk_mb, _RESERVED_DISK_MB)}Mi",
        },
        "limits": {
            "cpu": str(rules.cpus),
            # The kernel may end the whole pod at its limit, so the watchdog's limit must be reached first.
            "memory": f"{rules.memory_mb * 5 // 4}Mi",
            "ephemeral-storage": f"{2 * rules.disk_mb}Mi",
        },
    }
