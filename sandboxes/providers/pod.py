"""What a sandbox's pod is made of."""

from typing import Any

from core.settings.channel_settings import ChannelSettings
from sandboxes.providers.container import CAPABILITIES, HOME

# The usual places for work. The claim holds the home, and these in a folder of the home that the sandbox can't see.
KEPT_BESIDE_HOME = ("/home", "/srv", "/opt", "/usr/local", "/tmp")
_STORE = ".shellhand-folders"
# Each begins as a copy of the image's, since a mount hides what the image has there.
_FILL = f"""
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
_SECURITY = {
    "runAsUser": 0,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"], "add": CAPABILITIES},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def pod_spec(
    rules: ChannelSettings, image: str, claim: str, command: list[str], variables: dict[str, str]
) -> dict[str, Any]:
    common = {"image": image, "resources": _resources(rules), "securityContext": _SECURITY}
    home = {"name": "home", "mountPath": HOME}
    kept = [{"name": "home", "mountPath": folder, "subPath": f"{_STORE}{folder}"} for folder in KEPT_BESIDE_HOME]
    sandbox = {
        "name": "sandbox",
        "command": command,
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [home, *kept, {"name": "cover", "mountPath": f"{HOME}/{_STORE}"}],
    }
    return {
        "initContainers": [{**common, "name": "fill", "command": ["sh", "-ec", _FILL], "volumeMounts": [home]}],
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
        "requests": {"cpu": "100m", "memory": f"{rules.memory_mb // 4}Mi", "ephemeral-storage": "100Mi"},
        "limits": {
            "cpu": str(rules.cpus),
            "memory": f"{rules.memory_mb * 5 // 4}Mi",  # The kernel may end the whole pod, so the warden goes first.
            "ephemeral-storage": f"{2 * rules.disk_mb}Mi",
        },
    }
