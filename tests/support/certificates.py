"""Certificates for tests, made with openssl."""

import subprocess

# As older EKS clusters have it: no key usage, and no key identifiers.
_PLAIN = ("subjectKeyIdentifier=none", "authorityKeyIdentifier=none")


def certificate(folder, name, *, issuer=None, hosts=()):
    """The files of a certificate for 127.0.0.1 and the user `name`, and of its key. Without an issuer it is a CA."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-days", "1", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", files[0], "-keyout", files[1]]
    for extension in (
        *_PLAIN,
        "subjectAltName=IP:127.0.0.1" + "".join(f",DNS:{host}" for host in hosts),
        f"basicConstraints=critical,CA:{str(not issuer).upper()}",
    ):
        command += ["-addext", extension]
    if issuer:
        command += ["-CA", issuer[0], "-CAkey", issuer[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files
