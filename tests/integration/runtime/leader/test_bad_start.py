"""Whatever keeps the operator from starting is one line, and exit status 1."""

import socket

import pytest

from tests.support.manifests import config_map


@pytest.fixture
def refusal(operator):
    def refusal(*flags, **options):
        started = operator(*flags, wait=False, **options)
        assert started.process.wait(timeout=90) == 1
        [line] = started.log.splitlines()
        return line

    return refusal


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no kubeconfig at"),
        ("", "is empty"),
        ("[1]", "it is not a mapping"),
        ("token: hidden: [", "invalid YAML at line 1"),
        ("current-context: gone", "gone"),
    ],
)
def test_bad_kubeconfig(refusal, tmp_path, text, cause):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)

    line = refusal(kubeconfig=path)

    assert cause in line
    assert "hidden" not in line


@pytest.mark.usefixtures("new_interpreter")
def test_wrong_token(cluster, refusal):
    assert "does not accept these credentials" in refusal(kubeconfig=cluster.plane.write_kubeconfig("wrong"))


def test_no_server_at_the_address(cluster, refusal):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{reserved.getsockname()[1]}"

        line = refusal(kubeconfig=cluster.plane.write_kubeconfig("any", server=server))

    assert f"cannot use {server}: cannot connect" in line


def test_missing_crds(proxy, refusal):
    proxy.fail(404, path="goalkeeper.dev")

    assert "lacks the CRDs clustergoals.goalkeeper.dev, goals" in refusal(kubeconfig=proxy.kubeconfig)


def test_missing_rights(cluster, namespace, refusal):
    line = refusal(kubeconfig=cluster.kubeconfig_for(namespace), leader_elect=True)

    assert "lacks these rights: list, watch namespaces; " in line
    assert "get, update, create leases in namespace goalkeeper-system" in line


@pytest.mark.parametrize("flag", ["--listen", "--grpc-listen"])
def test_port_in_use(refusal, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"

        assert f"cannot listen on {address}" in refusal(flag, address)


def test_missing_certificate(refusal, tmp_path):
    assert "cannot load" in refusal("--tls-cert-file", tmp_path / "cert", "--tls-key-file", tmp_path / "key")


def test_state_of_a_newer_version(cluster, namespace, refusal):
    labels = {"goalkeeper.dev/state": "shard", "goalkeeper.dev/state-format": "3"}
    cluster.create(config_map("goalkeeper-state-0", namespace, labels=labels))

    assert "holds state in format 3" in refusal("--namespace", namespace)
