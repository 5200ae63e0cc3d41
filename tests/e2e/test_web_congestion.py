"""What the web server asks of TCP."""

import pathlib
import sys
from urllib.parse import urlsplit

import pytest

from harness import wait_until

ALLOWED = pathlib.Path("/proc/sys/net/ipv4/tcp_allowed_congestion_control")
UNSHARE = ["unshare", "--map-root-user", "--net"]
WITH_RENO = 'ip link set lo up; echo reno >/proc/sys/net/ipv4/tcp_congestion_control; exec "$@"'
CONNECT = "import socket, signal; s = socket.create_connection(('127.0.0.1', {})); signal.pause()"


def test_a_connection_gets_bbr_where_the_default_is_another(desktop, start_daemon):
    if "bbr" not in ALLOWED.read_text() or desktop.run([*UNSHARE, "true"]).returncode:
        pytest.skip("needs a kernel that lets users choose BBR, and a network namespace")
    daemon = start_daemon(wrapper=[*UNSHARE, "sh", "-ec", WITH_RENO, "sh"],
                          record={"path": None}, web={"listen": "127.0.0.1:0"})
    inside = ["nsenter", f"--target={daemon.process.pid}", "--user", "--net",
              "--preserve-credentials"]
    port = urlsplit(daemon.link()).port
    desktop.spawn([*inside, sys.executable, "-c", CONNECT.format(port)])

    def sockets():
        return desktop.run([*inside, "ss", "-tiH", f"sport = :{port}"]).stdout

    wait_until(lambda: "bbr" in sockets(), lambda: f"BBR in {sockets()}")
