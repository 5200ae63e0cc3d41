"""The viewer behind a real nginx."""

import shutil
import socket
from urllib.parse import urlsplit

import pytest
import websocket

from harness import wait_until

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate tls.pem;
        ssl_certificate_key tls.pem;
        location / {{
            proxy_pass https://127.0.0.1:{upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection upgrade;
        }}
    }}
}}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_a_proxy_on_another_port_that_leaves_it_out_of_host(bare_desktop, start_server, join):
    folder = bare_desktop.folder
    assert bare_desktop.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                             "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=desk.example",
                             "-keyout", "key.pem", "-out", "own.pem"]).returncode == 0
    (folder / "tls.pem").write_text("".join((folder / f"{name}.pem").read_text()
                                            for name in ["own", "key"]))
    link = start_server(certificate=folder / "tls.pem").link()
    # Bound but not listening, it keeps the port from others, and lets nginx have it.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        (folder / "nginx.conf").write_text(CONFIG.format(port=port, upstream=urlsplit(link).port))
        bare_desktop.spawn([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
        wait_until(lambda: is_listening(port), "nginx")

    through = {"port": port, "host": f"desk.example:{port}"}
    assert join(link, **through).latest["state"]["role"] == "control"
    for origin in [f"https://other.example:{port}", f"http://desk.example:{port}", "null"]:
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            join(link, origin=origin, **through)
