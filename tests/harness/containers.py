"""Reads recordings in containers, and receives pushed streams, all with FFmpeg."""

import json
import signal
import socket
import subprocess

from . import TIMEOUT, video, wait_until


def probe(path, *options):
    """ffprobe's `format` and `packets`, with the streams under `video` and `audio`."""
    result = subprocess.run(["ffprobe", "-v", "error", "-of", "json", "-show_format",
                             "-show_streams", "-show_packets", *options, path],
                            capture_output=True, text=True, timeout=TIMEOUT)
    found = {"packets": [], "streams": [], **json.loads(result.stdout)}
    return {**found, **{stream["codec_type"]: stream for stream in found["streams"]}}


def packets(path, kind="video"):
    return [packet for packet in probe(path)["packets"] if packet["codec_type"] == kind]


def frame_times(path, keyframes_only=False):
    """Seconds from the first frame."""
    frames = packets(path)
    return [float(frame["pts_time"]) - float(frames[0]["pts_time"]) for frame in frames
            if "K" in frame["flags"] or not keyframes_only]


def decode(path, strict=True, start=None):
    """The pictures of a file, from the keyframe before `start` seconds. `strict`: as in video."""
    seek = ["-noaccurate_seek", "-ss", str(start)] if start else []
    reading = [*seek, "-i", path, "-pix_fmt", "yuv420p", "-chroma_sample_location", "center"]
    return list(video.read_pictures(reading, strict=strict))


def wait_for_number(path, number):
    def newest():
        return video.numbers(decode(path, strict=False)[-1:])

    wait_until(lambda: newest() == [number], lambda: f"number {number} in {path}, not {newest()}")


class Server:
    """FFmpeg on a loopback port, which records what one client pushes to `url`."""

    SECRET = "sesame4711open"
    SECRETS = {"rtmp": f"/live/{SECRET}", "udp": "",
               "srt": f"?passphrase={SECRET}&streamid=#!::r={SECRET}"}
    LISTENING = {"rtmp": ["-listen", "1"], "srt": ["-mode", "listener"], "udp": []}

    def __init__(self, desktop, scheme):
        self.desktop = desktop
        self.scheme = scheme
        with socket.socket(type=socket.SOCK_STREAM if scheme == "rtmp" else socket.SOCK_DGRAM) as s:
            s.bind(("127.0.0.1", 0))
            self.address = f"{scheme}://127.0.0.1:{s.getsockname()[1]}"
        self.url = self.address + self.SECRETS[scheme]
        self.process = self.recording = None

    def start(self, *options):
        self.recording = self.desktop.new_path("received", ".nut")
        # It starts to record as soon as it knows both streams.
        quick = [] if self.scheme == "rtmp" else ["-scan_all_pmts", 0]
        self.process = self.desktop.spawn(
            ["ffmpeg", "-nostdin", "-v", "warning", *quick, "-fpsprobesize", 0,
             *self.LISTENING[self.scheme], *options, "-i", self.url, "-c", "copy",
             "-flush_packets", 1, self.recording])
        return self

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait(TIMEOUT)
