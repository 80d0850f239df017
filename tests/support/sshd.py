"""A real OpenSSH server on loopback, with keys of its own."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

PROGRAM = shutil.which("sshd", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


@contextmanager
def sshd(folder):
    """Yields the `ssh` options that reach the server at 127.0.0.1."""
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "AuthenticationMethods": "publickey",
        "PidFile": folder / "pid",
        "StrictModes": "no",
        "SetEnv": f"HOME={folder}",  # keeps the start-up files of whoever runs the tests out of it
    }
    (folder / "config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    server = subprocess.Popen([PROGRAM, "-D", "-f", folder / "config", "-E", folder / "log"])
    try:
        while not (folder / "pid").exists():
            assert server.poll() is None, (folder / "log").read_text()
            time.sleep(0.01)
        yield {
            "Port": port,
            "IdentityFile": folder / "user",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "UserKnownHostsFile": folder / "known_hosts",
        }
    finally:
        server.terminate()
        server.wait()
