"""Real footage for the encoders' benchmarks: clips from Debian's packages, and recorded programs.

Each is kept as H.264 of about 54 dB, so that a folder of them can be taken to another machine.
"""

import contextlib
import gzip
import html
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FRAMES = 60
SCREEN = "1280x720"
STARTING_SECONDS = 15

# The package, the file in it, and the first frame.
CLIPS = {
    "cockatoo": ("python3-imageio", "cockatoo.mp4", 60),
    "city": ("python-kivy-examples", "cityCC0.mpg", 0),
    "phone": ("forensics-samples-files", "VID_20191220_170832.mp4", 0),
    "webcam": ("forensics-samples-files", "movie-hello.mp4", 60),
    "street": ("opencv-doc", "vtest.avi", 0),
    "cartoon": ("opencv-doc", "Megamind.avi", 70),
    "cup": ("opencv-doc", "cup.mp4.gz", 40),
}

PAGE = """<body style="font: 17px serif; margin: 0 3em 0 16em">
<nav style="position: fixed; left: 0; width: 12em; height: 100%; background: #dde; padding: 1em">
{menu}</nav>{text}<script>
let frame = 0;
setInterval(() => scrollBy(0, Math.round(20 - 19 * Math.cos(frame++ / 5))), 100);
</script>"""


def browser(folder):
    licences = sorted(Path("/usr/share/common-licenses").iterdir())
    paragraphs = "".join(path.read_text() for path in licences).split("\n\n")
    (folder / "page.html").write_text(PAGE.format(
        menu="".join(f'<p><a href="#">{path.name}</a>' for path in licences),
        text="".join(f"<p>{html.escape(paragraph)}" for paragraph in paragraphs)))
    return ["chromium", "--no-sandbox", "--test-type", "--no-first-run", "--disable-gpu",
            "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking",
            "--window-position=0,0", f"--window-size={SCREEN.replace('x', ',')}",
            folder / "page.html"]


def terminal(folder):
    lines = "ls -lR --color=always /usr/share | while read -r l; do echo \"$l\"; sleep 0.04; done"
    return ["xterm", "-fa", "Monospace", "-fs", "11", "-bg", "gray10", "-fg", "gray85",
            "-geometry", "142x38", "-e", "sh", "-c", lines]


def game(folder):
    width, height = SCREEN.split("x")
    (folder / ".neverball").mkdir()
    (folder / ".neverball" / "neverballrc").write_text(f"width {width}\nheight {height}\n")
    return ["/usr/games/neverball"]


PROGRAMS = {"browser": browser, "terminal": terminal, "game": game}
NAMES = (*CLIPS, *PROGRAMS)


def keep(source, filters, path):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *source, "-an", "-vf", filters, "-fps_mode",
                    "passthrough", "-frames:v", str(FRAMES), "-pix_fmt", "yuv420p", "-c:v",
                    "libx264", "-preset", "veryfast", "-qp", "10", "-bf", "0", path], check=True)


def unpack(package, name, first, folder, path):
    subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
    subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder], check=True)
    clip = next(folder.rglob(name))
    if clip.suffix == ".gz":
        clip.write_bytes(gzip.decompress(clip.read_bytes()))
    keep(["-i", clip], f"trim=start_frame={first},crop=trunc(iw/2)*2:trunc(ih/2)*2", path)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGTERM)


def record(program, folder, path):
    """Only frames that differ are kept, so a slow machine records much the same as a fast one."""
    with running(["Xvfb", "-displayfd", "1", "-screen", "0", f"{SCREEN}x24"]) as server:
        display = f":{server.stdout.readline().strip()}"
        env = {"PATH": os.environ["PATH"], "HOME": folder, "DISPLAY": display,
               "SDL_AUDIODRIVER": "dummy"}
        with running(program(folder), env=env):
            time.sleep(STARTING_SECONDS)
            keep(["-f", "x11grab", "-draw_mouse", "0", "-framerate", "15", "-t", "60", "-i",
                  display], "mpdecimate,setpts=N/15/TB", path)


def fetch(name, folder):
    """Its path in `folder`, where it is made if it is missing."""
    path = folder / f"{name}.h264"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            made = Path(scratch) / path.name
            if name in CLIPS:
                unpack(*CLIPS[name], made.parent, made)
            else:
                record(PROGRAMS[name], made.parent, made)
            shutil.move(made, path)
    return path


if __name__ == "__main__":
    for each in NAMES:
        print(fetch(each, Path(sys.argv[1])))
