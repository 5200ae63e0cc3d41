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
    assert (found["video"]["encoder"], found["capture"]["size"]) == ("auto", "1920x1080")


@pytest.mark.parametrize("text", ["", CLEAN, '[record]\npath = "~/take #2; it\'s %H.h264"\n'],
                         ids=["empty", "clean", "quoted"])
def test_what_check_prints_reads_back_the_same(check, text):
    first = check(text)
    second = check(first.stdout)
    assert (first.returncode, second.returncode, second.stderr) == (0, 0, "")
    assert second.stdout == first.stdout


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
    ("[record]\npath = a.avi", 2, ["path", ".h264"]),
    ("[video]\nbitrate 8M", 2, ["key = value"]),
])
def test_a_mistake_exits_2_with_its_place(check, command, text, line, words):
    result = check(text, command)
    assert (result.returncode, result.stdout) == (2, "")
    for word in [f"my.conf:{line}:", *words]:
        assert word in result.stderr


def test_a_file_that_is_missing_or_too_long_exits_2(bare_desktop, check):
    result = bare_desktop.run([PUNKTD, "--config", "absent.conf"])
    assert result.returncode == 2 and "absent.conf" in result.stderr
    assert check("#" * 65536).returncode == 0
    assert check("#" * 65537).returncode == 2
