"""A one-node Kubernetes cluster of the tests' own. It listens on 127.0.0.1, and its pods have only loopback."""

import base64
import json
import socket
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from tests.engines.containerd import CRI, start_containerd
from tests.engines.enclosure import AS_ROOT, CACHE, Enclosure, EngineError, run
from tests.engines.image import IMAGE, PAUSE, archive_of

PROGRAMS = CACHE / "test-kubernetes" / "bin"
NODE = "127.0.0.1"  # The kubelet refuses a loopback address, except as its name.
VOLUMES = 150  # Each claim in a whole run takes a new volume.

# The kubelet stops unless it can set these, so it gets plain files in their place.
SYSCTLS = [
    "kernel/keys/root_maxbytes",
    "kernel/keys/root_maxkeys",
    "kernel/panic",
    "kernel/panic_on_oops",
    "vm/overcommit_memory",
    "vm/panic_on_oom",
]

# containerd insists that a pod has an address. This reports one and connects nothing.
NETWORK_PLUGIN = """#!/bin/sh
cat >/dev/null
case $CNI_COMMAND in
VERSION) echo '{"cniVersion": "0.3.1", "supportedVersions": ["0.3.1"]}' ;;
ADD)
  nsenter --net="$CNI_NETNS" ip link set lo up || exit
  if [ -e "${0%/*}/open" ]; then # A stand-in for the API service then answers, on the pod's own loopback.
    nsenter --net="$CNI_NETNS" ip address replace 10.96.0.1/32 dev lo || exit
    listen="import socket, time; s = socket.create_server(('10.96.0.1', 443)); time.sleep(120)"
    nsenter --net="$CNI_NETNS" PYTHON -c "$listen" </dev/null >/dev/null 2>&1 &
  fi
  echo '{"cniVersion": "0.3.1", "interfaces": [{"name": "'$CNI_IFNAME'"}],
         "ips": [{"version": "4", "address": "127.0.0.2/8", "interface": 0}]}' ;;
esac
"""


class Cluster:
    image = IMAGE

    def __init__(self, rootfs: Path, folder: Path) -> None:
        self._rootfs = rootfs
        self._enclosure = Enclosure(folder, own_network=False)
        self._data = self._enclosure.data
        self._ca, self._cert, self._key = (self._data / name for name in ("ca.crt", "all.crt", "all.key"))

    def __enter__(self) -> Self:
        if not (PROGRAMS / "kubelet").exists():
            raise EngineError(f"Kubernetes is not in {PROGRAMS}. Run scripts/prepare-engines.")
        etcd_port, peer_port, api_port, kubelet_port = _free_ports(4)
        self.server = f"https://127.0.0.1:{api_port}"
        with ExitStack() as stack:
            stack.enter_context(self._enclosure)
            self._make_credentials()
            self._start_api(etcd_port, peer_port, api_port)
            self._start_runtime()
            self._enclosure.wait_for("kube-apiserver", lambda: self.kubectl("get", "--raw=/readyz"))
            self._start_controllers()
            self._start_kubelet(kubelet_port)
            self._make_volumes()
            self._enclosure.wait_for("kube-controller-manager", lambda: self.kubectl("get", "serviceaccount/default"))
            self._enclosure.wait_for("kubelet", self._node_takes_pods)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def kubectl(self, *args: str, stdin: str | None = None) -> str:
        options = f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self._data}/kubectl"
        return run(PROGRAMS / "kubectl", *options, *args, stdin=stdin)

    def toml(self) -> str:
        return f'sandbox = "kubernetes"\nimage = "{self.image}"\n'

    @contextmanager
    def ignoring_policies(self):
        """Pods that start meanwhile can reach the API service's address."""
        (flag := self._data / "cni/open").touch()
        try:
            yield
        finally:
            flag.unlink()

    def add_volume(self, name: str, storage_class: str, size: str) -> None:
        self.kubectl("create", "-f", "-", stdin=json.dumps(self._volume(name, storage_class, size)))

    def load_images(self, archive: Path) -> None:
        run(*AS_ROOT, "ctr", f"--address={self._runtime}", "--namespace=k8s.io", "images", "import", archive)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """The account must exist."""
        token = self.kubectl("create", "token", service_account, f"--namespace={namespace}", "--duration=24h")
        return self._write_kubeconfig(f"{namespace}_{service_account}", namespace, {"token": token.strip()})

    def _write_kubeconfig(self, name: str, namespace: str, user: dict[str, str]) -> Path:
        cluster = {"server": self.server, "certificate-authority-data": _encoded(self._ca)}
        return self._write(
            f"{name}.kubeconfig",
            apiVersion="v1",
            kind="Config",
            clusters=[{"name": "test", "cluster": cluster}],
            users=[{"name": name, "user": user}],
            contexts=[{"name": "test", "context": {"cluster": "test", "user": name, "namespace": namespace}}],
            **{"current-context": "test"},
        )

    def _write(self, file: str, /, **document: object) -> Path:
        (self._data / file).write_text(json.dumps(document, indent=2))
        return self._data / file

    def _start(self, program: str, **options: object) -> None:
        flags = (f"--{name.replace('_', '-')}={value}" for name, value in options.items())
        self._enclosure.start(program, PROGRAMS / program, *flags)

    def _make_credentials(self) -> None:
        """One certificate does for every server, and for every client that may do anything."""
        ca_key = self._data / "ca.key"
        request = "openssl req -x509 -config /dev/null -newkey rsa:2048 -nodes -days 7"
        authority = "-subj /CN=test-ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign"
        holder = "-subj /O=system:masters/CN=admin -addext subjectAltName=IP:127.0.0.1"
        run(*f"{request} {authority}".split(), "-keyout", ca_key, "-out", self._ca)
        run(*f"{request} {holder}".split(), "-keyout", self._key, "-out", self._cert, "-CA", self._ca, "-CAkey", ca_key)
        admin = {"client-certificate-data": _encoded(self._cert), "client-key-data": _encoded(self._key)}
        self.kubeconfig = self._write_kubeconfig("admin", "default", admin)

    def _start_api(self, etcd_port: int, peer_port: int, port: int) -> None:
        etcd = f"https://127.0.0.1:{etcd_port}"
        self._start(
            "etcd",
            data_dir=self._data / "etcd",
            unsafe_no_fsync=True,
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=f"https://127.0.0.1:{peer_port}",
            cert_file=self._cert,
            key_file=self._key,
            trusted_ca_file=self._ca,
            client_cert_auth=True,
            peer_cert_file=self._cert,
            peer_key_file=self._key,
            peer_trusted_ca_file=self._ca,
            peer_client_cert_auth=True,
        )
        self._start(
            "kube-apiserver",
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",  # It rejects a loopback address.
            service_cluster_ip_range="10.96.0.0/24",
            authorization_mode="RBAC",
            tls_cert_file=self._cert,
            tls_private_key_file=self._key,
            client_ca_file=self._ca,
            etcd_servers=etcd,
            etcd_cafile=self._ca,
            etcd_certfile=self._cert,
            etcd_keyfile=self._key,
            kubelet_client_certificate=self._cert,
            kubelet_client_key=self._key,
            kubelet_certificate_authority=self._ca,
            service_account_issuer=self.server,
            service_account_key_file=self._key,
            service_account_signing_key_file=self._key,
        )

    def _start_runtime(self) -> None:
        cni = self._data / "cni"
        cni.mkdir()
        for plugin in ("loopback", "unplugged"):
            (cni / plugin).write_text(NETWORK_PLUGIN.replace("PYTHON", sys.executable))
            (cni / plugin).chmod(0o755)
        self._write("cni/pods.conflist", cniVersion="0.3.1", name="pods", plugins=[{"type": "unplugged"}])
        settings = f"""
            [plugins."{CRI}"]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            cni = {{ bin_dir = "{cni}", conf_dir = "{cni}" }}
        """
        self._runtime = start_containerd(self._enclosure, settings)
        self.load_images(archive_of(self._rootfs))

    def _start_controllers(self) -> None:
        common = {"kubeconfig": self.kubeconfig, "leader_elect": False, "secure_port": 0}
        self._start("kube-scheduler", **common)
        self._start(
            "kube-controller-manager",
            **common,
            root_ca_file=self._ca,
            service_account_private_key_file=self._key,
            flex_volume_plugin_dir=self._data / "plugins",
            pvclaimbinder_sync_period="1s",
            kube_api_qps=200,
        )

    def _start_kubelet(self, port: int) -> None:
        for name in SYSCTLS:
            decoy = self._data / name.replace("/", ".")
            decoy.write_text("0\n")
            self._enclosure.bind(decoy, f"/proc/sys/{name}")
        (self._data / "kubelet").mkdir()
        self._enclosure.bind(self._data / "kubelet", "/var/lib/kubelet")  # The sockets in it need a short path.
        config = self._write(
            "kubelet.json",
            apiVersion="kubelet.config.k8s.io/v1beta1",
            kind="KubeletConfiguration",
            address="127.0.0.1",
            port=port,
            healthzPort=0,
            tlsCertFile=str(self._cert),
            tlsPrivateKeyFile=str(self._key),
            authentication={"x509": {"clientCAFile": str(self._ca)}},
            containerRuntimeEndpoint=f"unix://{self._runtime}",
            volumePluginDir=str(self._data / "plugins"),
            featureGates={"KubeletInUserNamespace": True},  # Carry on without /dev/kmsg or a lower OOM score.
            makeIPTablesUtilChains=False,
            podPidsLimit=1024,
            failSwapOn=False,
            failCgroupV1=False,
            resolvConf="",
            evictionHard={"memory.available": "0%"},  # Naming one threshold turns the others off.
            imageGCHighThresholdPercent=100,
            nodeStatusUpdateFrequency="2s",
        )
        self._start("kubelet", config=config, kubeconfig=self.kubeconfig, hostname_override=NODE)

    def _make_volumes(self) -> None:
        volumes = [self._volume(f"volume-{number}", storage_class="", size="100Gi") for number in range(VOLUMES)]
        self.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": volumes}))

    def _volume(self, name: str, storage_class: str, size: str) -> dict[str, object]:
        return {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {
                "storageClassName": storage_class,
                "capacity": {"storage": size},
                "accessModes": ["ReadWriteOnce"],
                "hostPath": {"path": f"{self._data}/volumes/{name}", "type": "DirectoryOrCreate"},
            },
        }

    def _node_takes_pods(self) -> bool:
        # A node is tainted from its creation until it is ready.
        return not json.loads(self.kubectl("get", "node", NODE, "--output=json"))["spec"].get("taints")


def _encoded(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
