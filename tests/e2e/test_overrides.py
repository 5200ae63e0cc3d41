"""`--set`, `PUNKTD_*` and `punktd list`: what a fleet of hosts is run with."""

import configparser
import json

import pytest

from harness import PUNKTD


@pytest.fixture
def check(bare_desktop):
    def run(*settings, text="", **env):
        (bare_desktop.folder / "my.conf").write_text(text)
        options = [word for setting in settings for word in ("--set", setting)]
        return bare_desktop.run([PUNKTD, "check", "--config", "my.conf", *options], env)
    return run


def read(result):
    assert (result.returncode, result.stderr) == (0, "")
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(result.stdout)
    return parser


def test_an_option_beats_a_variable_which_beats_the_file(check):
    video = read(check("Video.FPS = 25", text="[video]\nfps=10\nbitrate=1M\ncodec=av1\n",
                       PUNKTD_VIDEO_FPS="20", PUNKTD_VIDEO_BITRATE="2M\n"))["video"]
    assert (video["fps"], video["bitrate"], video["codec"]) == ("25", "2M", "av1")


def test_named_sections_and_keys_that_need_each_other(check):
    found = read(check("push.b.url=udp://127.0.0.1:2", "app My Game.command=play # now",
                       "capture.node=screen", PUNKTD_PUSH_B_BITRATE="3M",
                       PUNKTD_CAPTURE_SOURCE="pipewire"))
    assert (found["push b"]["url"], found["push b"]["bitrate"]) == ("udp://127.0.0.1:2", "3M")
    assert found["app My Game"]["command"] == "play # now"


def test_variables_that_are_not_settings_are_left_alone(check):
    """All that Kubernetes makes for a service with a named port."""
    url, host = "tcp://192.0.2.1:80", "192.0.2.1"
    service = {"SERVICE_HOST": host, "SERVICE_PORT": 80, "SERVICE_PORT_WEB": 80, "PORT": url,
               "PORT_80_TCP": url, "PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_PORT": 80,
               "PORT_80_TCP_ADDR": host}
    read(check(PUNKTD_DEBUG=1, **{f"PUNKTD_{name}{ending}": value for name in ["", "WEB_", "APP_"]
                                  for ending, value in service.items()}))


def test_a_variable_sets_a_key_of_any_push_or_app(check):
    found = read(check(PUNKTD_PUSH_PORTRAIT_SIZE="720x1280", PUNKTD_APP_PORTAL_COMMAND="play"))
    assert (found["push portrait"]["size"], found["app portal"]["command"]) == ("720x1280", "play")


def test_a_variable_reaches_a_section_whose_name_it_cannot_spell(check):
    found = read(check(text="[push my-tv]\nurl = udp://a:1\n[app My Game]\ncommand = a\n",
                       PUNKTD_PUSH_MY_TV_BITRATE="3M", PUNKTD_APP_MY_GAME_COMMAND="b"))
    assert (found["push my-tv"]["bitrate"], found["app My Game"]["command"]) == ("3M", "b")
    assert not any("_" in section for section in found)


@pytest.mark.parametrize("name", ["PUNKTD_VIDOE_FPS", "PUNKTD_FPS"])
def test_a_variable_with_a_key_but_no_section_is_pointed_out(check, name):
    assert f"{name} has no effect" in check(**{name: 30}).stderr


@pytest.mark.parametrize("key", ["certificate", "token_file", "metrics_token_file"])
def test_check_tells_of_a_file_without_which_the_daemon_would_not_start(check, key):
    said = check("web.listen=8420", f"web.{key}=~/missing").stderr
    assert f"{key}: punktd will not start without /" in said and "No such file" in said


@pytest.mark.parametrize("settings, env, words", [
    (["web.listen=8420", "web.key=a.pem"], {}, "--set: key: expected certificate"),
    (["bitrate=8M"], {}, "--set: expected SECTION.KEY=VALUE"),
    (["video.bitrate"], {}, "--set: expected SECTION.KEY=VALUE"),
    (["vidoe.fps=1"], {}, "did you mean [video]"),
    (["record.path=a.ts", "video.codec=av1"], {}, "--set: path: .ts cannot hold codec = av1"),
    (["record.replay=601s"], {}, "from 1s to 10min"),
    ([], {"PUNKTD_VIDEO_BITRAET": "8M"}, "PUNKTD_VIDEO_BITRAET: bitraet: unknown key"),
    ([], {"PUNKTD_WEB_PORT": "9000"}, "PUNKTD_WEB_PORT: port: unknown key"),
    ([], {"PUNKTD_PUSH_URL": "rtmps://a:secret@b/c/d"}, "PUNKTD_PUSH_URL: url: expected no NAME"),
    ([f"push.{n}.url=udp://a:1" for n in range(8)], {"PUNKTD_PUSH_URL": "udp://a:1"}, "at most 8"),
])
def test_a_mistake_is_named_with_its_place(check, settings, env, words):
    result = check(*settings, **env)
    assert result.returncode == 2 and words in result.stderr and "secret" not in result.stderr


@pytest.mark.parametrize("typed, meant", [("30", "30s"), ("2 Min", "120s"), ("10min", "600s"),
                                          ("1m 30s", "90s"), ("off", "")])
def test_a_replays_length(check, typed, meant):
    assert read(check(f"record.replay={typed}"))["record"]["replay"] == meant


def test_overrides_outlast_a_reload_and_running_daemons_are_listed(bare_desktop, start_server):
    first = start_server(arguments=["--set", "video.bitrate=3M"])
    second = start_server(arguments=["--name", "two"])
    second.status()
    first.status()
    assert first.command("reload").returncode == 0 and first.status()["bitrate"] == 3e6

    def listed():
        found = json.loads(bare_desktop.run([PUNKTD, "list", "--json"]).stdout)
        return {each["name"]: each["listen"] for each in found}

    assert listed().items() >= {"default": first.status()["web"]["listen"],
                                "two": second.status()["web"]["listen"]}.items()
    second.stop()
    assert "two" not in listed() and "default" in bare_desktop.run([PUNKTD, "list"]).stdout
