"""The image and the manifest's pod. `make test-container` runs this in namespaces of its own; the
file's name keeps it out of `make test`."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from browser.page import Page
from harness import ROOT, TIMEOUT, containers, nginx, wait_until
from harness.browsers import Chromium
from harness.processes import descendants
from harness.tls_proxy import make_certificate
from harness.viewer import Frame, Viewer

FOLDER = Path(os.environ["CONTAINER_FOLDER"]).resolve()
MANIFEST = ROOT / "packaging/container/desktop.yaml"
OBJECTS = {each["kind"]: each for each in yaml.safe_load_all(MANIFEST.read_text())}
SPEC = OBJECTS["Deployment"]["spec"]["template"]["spec"]["containers"][0]
PORTS = {port["name"]: port["containerPort"] for port in SPEC["ports"]}
HOST = OBJECTS["Ingress"]["spec"]["rules"][0]["host"]

# podman's bridge is the manifest's pod network. This side also has an address outside it.
POD, NEIGHBOUR, STRANGER = "10.244.0.2", "10.244.0.1", "192.0.2.1"
NETWORK = f"--network=pods:ip={POD}"
WIRING = f"""
for state in /run/netns /var/lib/cni; do mount --mkdir -t tmpfs tmpfs $state; done
ip link set lo up; ip address add {STRANGER} dev lo
"""
# As in docs/containers.md.
RUN = ["run", "--detach", "--pull=never", NETWORK, "--read-only", "--cap-drop=all",
       "--security-opt=no-new-privileges", "--tmpfs=/tmp", "--shm-size=1g",
       "--volume=home:/home/desktop", "--publish=127.0.0.1:8420:8420",
       "--env=PUNKTD_WEB_URL=https://localhost:8420/"]


class ChromiumForIngress(Chromium):
    INSECURE_HOST = HOST


def podman(*words, check=True):
    env = {**os.environ, "CONTAINERS_CONF": f"{FOLDER}/containers.conf",
           "CONTAINERS_STORAGE_CONF": f"{FOLDER}/storage.conf"}
    result = subprocess.run(["podman", *map(str, words)], env=env, text=True, capture_output=True,
                            stdin=subprocess.DEVNULL, timeout=4 * TIMEOUT)
    assert not check or result.returncode == 0, result.stderr
    return (result.stdout + (result.stderr if words[0] == "logs" else "")).strip()


def inside(container, script):
    return podman("exec", container, "sh", "-c", script, check=False)


def state(container):
    return json.loads(podman("inspect", container))[0]["State"]


def volume(name):
    return Path(podman("volume", "inspect", "--format={{.Mountpoint}}", name))


def remove_everything():
    podman("pod", "rm", "--all", "--force")
    podman("rm", "--all", "--force")
    podman("volume", "rm", "--all", "--force")
    podman("secret", "rm", "--all")


@pytest.fixture(scope="module", autouse=True)
def network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run `make test-container`"
    subprocess.run(["sh", "-ec", WIRING], check=True)
    podman("network", "rm", "--force", "pods", check=False)
    podman("network", "create", "--disable-dns", "--subnet=10.244.0.0/24", "pods")


@pytest.fixture(autouse=True)
def storage(network):
    remove_everything()
    yield
    for container in podman("ps", "--all", "--quiet").split():
        print(podman("logs", container, check=False))
    remove_everything()


def http_status(path, source=NEIGHBOUR):
    with contextlib.suppress(ConnectionError, IndexError), \
            socket.create_connection((POD, PORTS["web"]), TIMEOUT, (source, 0)) as client:
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: {POD}:{PORTS['web']}\r\n\r\n".encode())
        return int(client.recv(100).split()[1])


def wait_for_terminal(container):
    wait_until(lambda: '"foot"' in inside(container, "punktd-desktop --join swaymsg -t get_tree"),
               "the terminal")


def assert_confined(container):
    first = state(container)["Pid"]
    for pid in [first, *descendants(first)]:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            fields = {name: value.split() for name, _, value in (
                line.partition(":") for line in Path(f"/proc/{pid}/status").open())}
            assert set(fields["Uid"]) == {"1000"} and fields["NoNewPrivs"] == ["1"], fields
            assert int(fields["CapBnd"][0], 16) == 0, fields
    assert inside(container, "findmnt -no VFS-OPTIONS /").startswith("ro,")


def test_the_image_has_this_tree_and_no_cached_one():
    packed = podman("run", "--rm", "--pull=never", "--network=none", "--entrypoint=cat",
                    "localhost/punktd", "/usr/share/doc/punktd/docs/containers.md")
    assert packed == (ROOT / "docs/containers.md").read_text().strip()


def test_a_confined_container_streams_and_ends_with_a_whole_recording():
    container = podman(*RUN, "--env=PUNKTD_RECORD_PATH=~/all.mp4", "localhost/punktd",
                       "--monitor", "640x480")
    wait_for_terminal(container)
    assert_confined(container)
    link = inside(container, "punktd link")
    assert link.startswith("https://localhost:8420/#")
    with contextlib.closing(Viewer(link)) as viewer:
        viewer.wait_for(Frame)
        assert viewer.pictures()[-1].size == (640, 480)

    def written():
        return json.loads(inside(container, "punktd status --json"))["outputs"][0]["written"]

    frames = wait_until(lambda: (count := written()) > 10 and count, "a recording")
    podman("stop", container)
    assert state(container)["ExitCode"] == 0
    recording = volume("home") / "all.mp4"
    assert len(containers.decode(recording)) >= frames
    assert containers.packets(recording, "audio")

    podman("start", container)
    wait_for_terminal(container)
    assert inside(container, "punktd link") == link


def test_x11_programs_run_where_tmp_is_a_groups(tmp_path):
    """The kubelet leaves an emptyDir so for `fsGroup`, which podman ignores."""
    os.chown(tmp_path, 0, 1000)
    tmp_path.chmod(0o2777)
    options = [word.replace("--tmpfs=", f"--volume={tmp_path}:") for word in RUN]
    container = podman(*options, "localhost/punktd", "--monitor", "640x480")
    wait_for_terminal(container)
    assert inside(container, "stat -c %a /tmp") == "2777"
    assert inside(container, "punktd-desktop --join printenv DISPLAY") == ":0"


@pytest.mark.parametrize("arguments, code, words", [
    (["--env=PUNKTD_VIDEO_FPS=fast", "localhost/punktd"], 2, "fps"),
    (["localhost/punktd", "--monitor", "big"], 2, "--monitor takes"),
    (["--env=HOME=/usr", "localhost/punktd"], 1, "cannot write to /usr"),
    (["localhost/punktd", "--session", "sway", "sh", "-c", "exit 7"], 7, "is ready")])
def test_the_container_ends_with_either_half_and_says_why(arguments, code, words):
    container = podman(*RUN, *arguments)
    assert int(podman("wait", container)) == code
    assert words in podman("logs", container)


def start_prometheus(desktop, secret):
    """With what the operator makes of the PodMonitor. Returns a function that asks for a value."""
    endpoint = OBJECTS["PodMonitor"]["spec"]["podMetricsEndpoints"][0]
    credentials = endpoint["authorization"]["credentials"]
    assert credentials["name"] == secret["metadata"]["name"] and credentials["key"] != "token"
    (desktop.folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [{
        "job_name": "desktop", "scrape_interval": "2s", "metrics_path": endpoint["path"],
        "authorization": {"credentials": secret["stringData"][credentials["key"]]},
        "static_configs": [{"targets": [f"{POD}:{PORTS[endpoint['port']]}"]}]}]}))
    desktop.spawn(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                   "--web.listen-address=127.0.0.1:9090"])

    def value(metric):
        time.sleep(0.2)
        url = f"http://127.0.0.1:9090/api/v1/query?query={metric}"
        with contextlib.suppress(OSError, IndexError), \
                build_opener(ProxyHandler({})).open(url) as reply:
            return float(json.load(reply)["data"]["result"][0]["value"][1])
    return value


def play(path):
    """Starts the pod, and returns its container once the probes pass."""
    podman("kube", "play", NETWORK, path)
    container = podman("ps", "--all", "--quiet", "--filter=ancestor=localhost/punktd:latest")
    # The kubelet calls from the node, which is outside the pod network.
    wait_until(lambda: http_status(SPEC["readinessProbe"]["httpGet"]["path"], STRANGER) == 200,
               "readiness")
    podman("exec", container, *SPEC["livenessProbe"]["exec"]["command"])
    wait_for_terminal(container)
    return container


def type_command(page, command, output):
    """Returns what the command wrote to that file in the home."""
    page.wait_for_picture(lambda rgb: rgb.std() > 5)
    page.wait_for_control()
    page.type(f"{command} > {output}\n")
    path = volume("desktop-home") / output
    return wait_until(lambda: path.exists() and path.read_text(), f"the output of {command}")


def test_the_pod_keeps_its_link_and_files_behind_nginx_and_is_scraped(bare_desktop):
    token, scrapers = secrets.token_hex(24), secrets.token_hex(24)
    keys = {"token": token, "metrics-token": scrapers}
    # Where `stringData` is known it wins. podman 4.3 mounts `data`, without decoding it.
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "desktop"},
              "stringData": keys, "data": dict(keys)}
    played = bare_desktop.folder / "pod.yaml"
    played.write_text(f"{yaml.safe_dump(secret)}---\n{MANIFEST.read_text()}")
    nginx.start(bare_desktop, 443, f"http://{POD}:{PORTS['web']}",
                make_certificate(bare_desktop, HOST))
    scraped = start_prometheus(bare_desktop, secret)
    first = play(played)
    assert_confined(first)
    link, guest = inside(first, "punktd link"), inside(first, "punktd link --view-only")
    assert link == f"https://{HOST}/#{token}"
    assert (http_status("/"), http_status("/metrics")) == (200, 401)
    assert http_status("/", STRANGER) == 403

    with contextlib.closing(ChromiumForIngress()) as browser:
        browser.call("Security.setIgnoreCertificateErrors", ignore=True)
        page = Page(browser, link)
        assert type_command(page, "punktd link", "before") == f"{link}\n"
        wait_until(lambda: scraped("punktd_viewers") == 1, "Prometheus to count the viewer")
        assert token not in podman("logs", first)

        # The pod is replaced, and the claim stays.
        played.write_text(yaml.safe_dump_all([secret, OBJECTS["Deployment"]]))
        podman("kube", "down", played)
        browser.wait_for("() => !document.getElementById('notice').hidden")
        second = play(played)
        assert second != first
        # The same tab comes back by itself.
        assert type_command(page, "cat before", "after") == f"{link}\n"
        assert inside(second, "punktd link --view-only") == guest
        assert not browser.errors()
