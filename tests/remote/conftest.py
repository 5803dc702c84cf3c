import getpass
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.helpers import before_path, fake_tool, running, wait_for


class Sshd:
    """A real sshd on loopback, which `ssh box` reaches."""

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        for key in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", folder / key], check=True
            )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile {folder}/pid\n"
            f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nUsePAM no\n"
            f"SetEnv XDG_CACHE_HOME={cache} BISECT_DRIVER_LOCK={folder}/lock THERE={folder}\n"
        )
        (folder / "known").write_text(f"box {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nHostKeyAlias box\n"
            f"IdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\nBatchMode yes\n"
        )
        fake_tool(folder / "bin", "ssh", f'exec {shutil.which("ssh")} -F {folder}/config "$@"')
        self.start = shlex.join(["/usr/sbin/sshd", "-f", f"{folder}/sshd_config"])
        # For a probe on the host: signal its connection's sshd, and perhaps the listener first.
        fake_tool(
            folder,
            "cut",
            '[ -z "$2" ] || kill $(cat $THERE/pid)\np=$$\n'
            "until grep -q ^sshd /proc/$p/comm; do "
            "p=$(sed -n 's/^PPid:.//p' /proc/$p/status); done\n"
            "echo $p >> $THERE/signalled; kill -$1 $p; sleep 60",
        )

    def stop(self):
        for name in ("pid", "signalled"):
            pids = (self.folder / name).read_text().split() if (self.folder / name).exists() else []
            subprocess.run(["kill", "-9", *pids], capture_output=True)


@pytest.fixture(scope="session")
def host_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("host")


@pytest.fixture
def sshd(tmp_path_factory, host_cache, monkeypatch):
    if getpass.getuser() == "root":
        Path("/run/sshd").mkdir(exist_ok=True)
    server = Sshd(tmp_path_factory.mktemp("sshd"), host_cache)
    subprocess.run(server.start, shell=True, check=True)
    wait_for((server.folder / "pid").exists)
    monkeypatch.setenv("PATH", before_path(server.folder / "bin")["PATH"])
    yield server
    server.stop()
    wait_for(lambda: not running(f"agent {host_cache}"))
