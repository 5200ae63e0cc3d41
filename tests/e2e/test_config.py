"""host.conf, as `punktd check` and the daemon read it."""

import configparser

import pytest

from harness import PUNKTD, ROOT

CLEAN = """[capture]
source = pipewire
node = My Screen
cursor = no
[video]
bitrate = 8M
fps = 60000/1001
size = 1280x720
"""


@pytest.fixture
def check(bare_desktop):
    def run(text, command=("check",)):
        (bare_desktop.folder / "my.conf").write_bytes(text.encode())
        return bare_desktop.run([PUNKTD, *command, "--config", "my.conf"])
    return run


def settings(text):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}


def test_check_prints_what_was_set_and_the_defaults(check):
    found = settings(check(CLEAN).stdout)
    for section, keys in settings(CLEAN).items():
        assert keys.items() <= found[section].items()
    assert (found["video"]["encoder"], found["capture"]["size"]) == ("auto", "auto")


@pytest.mark.parametrize("text", ["", CLEAN, '[record]\npath = "~/take #2; it\'s %H.h264"\n'],
                         ids=["empty", "clean", "quoted"])
def test_what_check_prints_reads_back_the_same(check, text):
    first = check(text)
    second = check(first.stdout)
    assert (first.returncode, second.returncode, second.stderr) == (0, 0, "")
    assert second.stdout == first.stdout


@pytest.mark.parametrize("typed", ["a'#\"", '"a\t"', "\"a\"b' #c\"", "'a\" #b'", "a'\xa0\"b"],
                         ids=repr)
def test_check_prints_a_value_with_the_quotes_that_it_needs(check, typed):
    assert f"key = {typed}\n" in check(f"[web]\nkey = {typed}").stdout


def test_the_shipped_file_holds_the_defaults(check):
    listening = check("[web]\nlisten = 127.0.0.1:8420\n").stdout
    assert check((ROOT / "host.conf").read_text()).stdout == listening != ""


def test_a_messy_file_reads_as_the_clean_one(check):
    messy = ("\ufeff[Capture]\r\n  SOURCE=PipeWire\r\n\tnode = \"My Screen\"  # the left one\r\n"
             "Cursor = OFF\r\n\r\n[VIDEO] # encoding\r\nbitrate = 8 Mbps\r\n"
             "fps=60000/1001\r\nsize = 1280 X 720")
    assert check(messy).stdout == check(CLEAN).stdout != ""


def test_no_break_spaces_are_spaces_except_between_quotes(check):
    pasted = f" {CLEAN} \n # end".replace(" ", "\xa0")
    assert check(pasted).stdout == check(CLEAN).stdout != ""
    assert 'path = "a\xa0b.h264"' in check('[record]\npath =\xa0"a\xa0b.h264"\xa0').stdout


def test_the_default_file_is_under_xdg_config_home(bare_desktop):
    def bitrate():
        result = bare_desktop.run([PUNKTD, "check"], {"XDG_CONFIG_HOME": bare_desktop.folder})
        return settings(result.stdout)["video"]["bitrate"]

    assert bitrate() == "20M"
    (bare_desktop.folder / "punktd").mkdir()
    (bare_desktop.folder / "punktd/host.conf").write_text(CLEAN)
    assert bitrate() == "8M"


@pytest.mark.parametrize("command", [["check"], []], ids=["check", "daemon"])
@pytest.mark.parametrize("text, line, words", [
    ("[video]\n\nbitrat = 8M", 3, ["bitrat", "bitrate"]),
    ("# mine\r\n[vidoe]\r\nfps = 30", 2, ["vidoe", "[video]"]),
    ("[video]\nframerate = 30", 2, ["framerate", "fps"]),
    ("[recording]", 1, ["[recording]", "[capture] [video] [audio] [record]"]),
    ("[capture]\nfps = 30", 2, ["fps", "[video]"]),
    ("[video]\nencoder = nvnec", 2, ["encoder", "nvenc"]),
    ("[video]\nfps = 30\nbitrate = fast", 3, ["bitrate", "100k", "1000M"]),
    ("[video]\nfps = 1001", 2, ["fps", "1000"]),
    ("[video]\nsize = 8194x720", 2, ["size", "8192"]),
    ("[capture]\nsource = pipewire", 2, ["node"]),
    *((f"[record]\npath = {folder}/a.mkv", 2, ["path", "~/"])
      for folder in ["$HOME", "/home/${USER}", "~me"]),
    ("[record]\npath = a.avi", 2, ["path", ".h264"]),
    ("[record]\npath = a.h264\n[video]\ncodec = hevc", 2, ["path", "hevc", ".hevc", ".mkv"]),
    ("[record]\npath = a.hevc", 2, ["path", "h264", "codec = hevc"]),
    ("[video]\ncodec = av1\n[record]\npath = a.TS", 4, [".ts", "av1", "h264 or hevc", ".mp4"]),
    ("[video]\ncodec = hevc\n[push]\nurl = rtmp://a/b/c", 4, ["rtmp://", "hevc", "h264"]),
    ("[video]\ncodec = av1\n[push]\nurl = srt://a:1", 4, ["srt://", "av1"]),
    ("[video]\nbitrate 8M", 2, ["key = value"]),
])
def test_a_mistake_exits_2_with_its_place(check, command, text, line, words):
    result = check(text, command)
    assert (result.returncode, result.stdout) == (2, "")
    for word in [f"my.conf:{line}:", *words]:
        assert word in result.stderr


def test_a_file_that_is_missing_exits_2(bare_desktop):
    result = bare_desktop.run([PUNKTD, "--config", "absent.conf"])
    assert result.returncode == 2 and "absent.conf" in result.stderr


@pytest.mark.parametrize("line, words", [
    ("url = http://host/sesame", "srt:// rtmp:// rtmps:// udp://"),
    ("url = host/live/sesame", "srt:// rtmp:// rtmps:// udp://"),
    ("url = rtmp://sesame", "APPLICATION/KEY"),
    ("url = rtmp:///live/sesame", "host"),
    ("url = rtmp://host/live/ sesame", "spaces"),
    ("url = rtmp://me:ses/ame@host/live/sesame", "port"),
    ("url = srt://host?streamid=sesame", "port"),
    ("url = udp://[::1]?sesame", "port"),
    ("url = udp://host:65536?sesame", "65535"),
    ("url = srt://host:9000?passphrase=sesame", "10 to 79"),
    (f"url = rtmp://host/{'sesame' * 700}", "4095"),
    ("url = 'rtmp://host/live/sesame", "quote"),
    ("url rtmp://host/live/sesame", "unknown key"),
    ("[record]\npath = rtmp://host/live/sesame.mp4", "[push]"),
], ids=lambda value: value[:40])
def test_a_wrong_url_is_explained_and_never_quoted(check, line, words):
    result = check(f"[push]\n{line}")
    assert result.returncode == 2 and "my.conf:" in result.stderr
    assert words in result.stderr and "sesame" not in result.stderr


@pytest.mark.parametrize("url", [
    "rtmp://me:pass@host/live/Key?a=b", "udp://[ff02::1]:5000", "srt://:9000?mode=listener",
    "srt://host:9000?streamid=#!::r=a;b,m='publish'&passphrase=0123456789"])
def test_check_prints_a_url_that_reads_back_the_same(check, url):
    scheme, rest = url.split(":", 1)
    printed = check(f"[push]\nurl = {scheme.upper()}:{rest} # mine").stdout
    assert url in printed
    assert check(printed).stdout == printed


def test_the_codec_must_fit_the_path_that_is_used(check):
    text = "[video]\ncodec = hevc\n[record]\npath = a.h264"
    assert check(text, ["check", "--record", "b.mkv"]).returncode == 0
    result = check(text, ["check", "--record", "b.h264"])
    assert result.returncode == 2 and "--record: path: .h264 cannot hold" in result.stderr


@pytest.mark.parametrize("section", ["record", "push"])
def test_a_destination_has_video_keys_of_its_own(check, section):
    typed = f"[{section}]\nbitrate = 2.5 Mbps\nsize = SOURCE\nfps = 60000/1001\ncodec = H265"
    own = {"bitrate": "2.5M", "size": "source", "fps": "60000/1001", "codec": "hevc"}
    printed, unset = check(typed).stdout, settings(check("").stdout)
    assert settings(printed) == {**unset, section: {**unset[section], **own}}
    assert check(printed).stdout == printed
    assert not any(unset[section].values())
    assert "my.conf:2: fps" in check(f"[{section}]\nfps = 1001").stderr


@pytest.mark.parametrize("destination", ["[record]\npath = a.h264", "[push]\nurl = rtmp://a/b/c"])
def test_a_destination_must_hold_its_own_codec(check, destination):
    assert check(f"[video]\ncodec = hevc\n{destination}\ncodec = h264").returncode == 0
    assert "cannot hold codec = hevc" in check(f"{destination}\ncodec = hevc").stderr


@pytest.mark.parametrize("key, typed, meant", [
    ("codec", "h265", "hevc"), ("codec", "H.265", "hevc"), ("codec", "x265", "hevc"),
    ("codec", "AVC", "h264"), ("codec", "x264", "h264"), ("encoder", "x264", "software"),
    ("chroma", "4:4:4", "444"), ("depth", "10-bit", "10")])
def test_other_common_names_are_understood(check, key, typed, meant):
    assert settings(check(f"[video]\n{key} = {typed}").stdout)["video"][key] == meant


@pytest.mark.parametrize("line", ["codec = h266", "chroma = 422", "depth = 12"])
def test_another_number_is_not_taken_for_a_slip(check, line):
    said = check(f"[video]\n{line}").stderr
    assert "expected one of" in said and "did you mean" not in said
