"""A real nginx that does the TLS in front of a viewer."""

import shutil

from . import wait_until

PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        location / {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection upgrade;
        }}
    }}
}}
"""


def start(desktop, port, upstream, certificate):
    (desktop.folder / "nginx.conf").write_text(
        CONFIG.format(port=port, upstream=upstream, certificate=certificate))
    desktop.spawn([PROGRAM, "-p", desktop.folder, "-c", "nginx.conf", "-e", "stderr"])
    wait_until((desktop.folder / "nginx.pid").exists, "nginx")  # it listens before that
