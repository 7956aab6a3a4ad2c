"""Settings that make a control plane cheaper for `make test`. Benchmarks and the long drills run without them."""

import subprocess
from functools import partialmethod

from goalkeeper.sandbox.control_plane import ControlPlane
from tests.support.certificates import certificate

# Each watch cache costs CPU every second, even at rest. These kinds are served without one.
_SELDOM_WATCHED = {
    "": "endpoints limitranges persistentvolumeclaims persistentvolumes podtemplates replicationcontrollers "
    "resourcequotas serviceaccounts",
    "admissionregistration.k8s.io": "mutatingwebhookconfigurations validatingadmissionpolicies "
    "validatingadmissionpolicybindings validatingwebhookconfigurations",
    "apiextensions.k8s.io": "customresourcedefinitions",
    "apiregistration.k8s.io": "apiservices",
    "apps": "controllerrevisions daemonsets replicasets",
    "autoscaling": "horizontalpodautoscalers",
    "batch": "cronjobs",
    "certificates.k8s.io": "certificatesigningrequests",
    "flowcontrol.apiserver.k8s.io": "flowschemas prioritylevelconfigurations",
    "networking.k8s.io": "ingressclasses ipaddresses servicecidrs",
    "node.k8s.io": "runtimeclasses",
    "resource.k8s.io": "deviceclasses resourceclaims resourceclaimtemplates resourceslices",
    "scheduling.k8s.io": "priorityclasses",
    "storage.k8s.io": "csidrivers csinodes csistoragecapacities storageclasses volumeattachments "
    "volumeattributesclasses",
}
_NO_CACHE = (f"{name}.{group}".rstrip(".") + "#0" for group, names in _SELDOM_WATCHED.items() for name in names.split())
_FLAGS = {
    "kube-apiserver": (f"--watch-cache-sizes={','.join(_NO_CACHE)}", "--profiling=false"),
    "etcd": ("--unsafe-no-fsync",),  # tests kill processes, and never the kernel
}


def economize(monkeypatch):
    """Applies to every control plane that this process starts."""

    def start(plane, start_as_usual, program, *flags):
        is_on_loopback = not any(flag.startswith("--bind-address") for flag in plane.apiserver_flags)
        if is_on_loopback and not plane.ca_file.exists():  # the certificate names no other address
            _give_elliptic_key(plane)
        start_as_usual(plane, program, *flags, *_FLAGS.get(program, ()))

    monkeypatch.setattr(ControlPlane, "_start", partialmethod(start, ControlPlane._start))
    monkeypatch.setenv("GOGC", "400")
    monkeypatch.setenv("GODEBUG", "madvdontneed=0")  # freed memory is taken again without page faults
    monkeypatch.setenv("GOMAXPROCS", "1")  # other tests keep the cores busy, so more threads would only spin


def _give_elliptic_key(plane):
    """The API server would make an RSA key, which is slow to make and to use in each handshake."""
    plane.ca_file.parent.mkdir(exist_ok=True)
    _, key = certificate(plane.ca_file.parent, plane.ca_file.stem, hosts=("localhost", "kubernetes"))
    subprocess.run(["openssl", "ec", "-in", key, "-out", key], check=True, capture_output=True)  # it takes no PKCS #8
