"""`make install`, `make deb`, and what they install, away from the source."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PUNKTD, ROOT, TIMEOUT, wait_until
from harness.viewer import Frame, Sound, fetch

NOBODY = 65534
IS_ROOT = os.getuid() == 0


def output(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                            timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def make(*arguments, source=ROOT):
    """With the program that is built already."""
    output("make", "--old-file=all", f"BUILD={BUILD}", *arguments, cwd=source,
           env={"PATH": os.environ["PATH"]}, umask=0o077)


@pytest.fixture(scope="module")
def folder():
    """Every user can read it, which is not so of pytest's."""
    with tempfile.TemporaryDirectory(prefix="punktd-test-") as path:
        os.chmod(path, 0o755)
        yield Path(path)


@pytest.fixture(scope="module")
def package(folder):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("needs dpkg-dev")
    make("deb", f"DEBDIR={folder}")
    return next(folder.glob("punktd_*.deb"))


@pytest.fixture(scope="module")
def unpacked(folder, package):
    output("dpkg-deb", "--extract", package, folder / "unpacked")
    return folder / "unpacked/usr"


@pytest.fixture(scope="module")
def cloned(folder):
    """The prefix of an installed clone, which has then been deleted."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone = folder / "clone"
    output("git", "clone", "--depth=1", ROOT.as_uri(), clone)
    make("install", f"PREFIX={folder}/cloned", source=clone)
    shutil.rmtree(clone)
    return folder / "cloned"


@pytest.mark.parametrize("prefix, units", [("/usr", "lib"), ("/home/me/.local", "share")])
def test_install_puts_the_units_where_systemd_looks_and_uninstall_leaves_nothing(tmp_path, prefix,
                                                                                 units):
    make("install", f"PREFIX={prefix}", f"DESTDIR={tmp_path}")
    installed = tmp_path / prefix[1:]
    for name in ["punktd", "punktd-desktop"]:
        assert os.access(installed / "bin" / name, os.X_OK)
        unit = installed / units / "systemd/user" / f"{name}.service"
        assert f"\nExecStart={prefix}/bin/{name} " in unit.read_text()
    for path in ["man/man1/punktd.1", "man/man5/punktd.conf.5", "zsh/site-functions/_punktd",
                 "bash-completion/completions/punktd", "fish/vendor_completions.d/punktd.fish"]:
        assert (installed / "share" / path).is_file()
    make("uninstall", f"PREFIX={prefix}", f"DESTDIR={tmp_path}")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_package_depends_on_every_library_that_is_named_but_nvidias(package, unpacked):
    relations = output("dpkg-deb", "--field", package, "Depends", "Recommends", "Suggests")
    assert not re.search("nvidia|cuda|nvenc", relations)
    depends = re.findall(r"[a-z][\w.+-]+", output("dpkg-deb", "--field", package, "Depends"))
    # Whether it is linked or loaded, a library's name is a string in the program.
    named = re.findall(rb"(?<=\0)lib[\w.-]+\.so\.\d+(?=\0)", (unpacked / "bin/punktd").read_bytes())
    libraries = {name.decode() for name in named if not re.match(b"libcuda|libnv", name)}
    assert "libc.so.6" in libraries
    lines = output("dpkg-query", "--search", *(f"*/{name}" for name in libraries)).splitlines()
    assert libraries == {Path(line).name for line in lines if line.split(":")[0] in depends}


def test_the_package_belongs_to_root_and_is_for_everyone(package, unpacked):
    entries = [line.split()[:2] for line in output("dpkg-deb", "--contents", package).splitlines()]
    assert {owner for _, owner in entries} == {"root/root"}
    assert {mode[1:] for mode, _ in entries} == {"rwxr-xr-x", "rw-r--r--"}
    assert "\nExecStart=/usr/bin/punktd " in (
        unpacked / "lib/systemd/user/punktd.service").read_text()
    assert f"punktd {output('dpkg-deb', '--field', package, 'Version')}" == output(
        unpacked / "bin/punktd", "--version")


def test_the_package_has_the_manual_and_all_that_it_links_to(unpacked):
    manual = unpacked / "share/doc/punktd"
    pages = [manual / "README.md",
             *(manual / "docs" / page.name for page in ROOT.glob("docs/*.md"))]
    targets = [page.parent / name for page in pages
               for name in re.findall(r"\]\((?!\w+:)([^)#]+)", page.read_text())]
    assert targets and not [target for target in targets if not target.is_file()]


def test_the_program_is_hardened():
    elf = output("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", PUNKTD)
    if "__asan" in elf:
        pytest.skip("the sanitized build has flags of its own")
    for sign in [r"Flags:.* PIE", "BIND_NOW", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail",
                 r"printf_chk"]:
        assert re.search(sign, elf), sign


@pytest.mark.parametrize("prefix, as_root", [("unpacked", False), ("cloned", False),
                                             ("unpacked", True)])
def test_it_streams_a_desktop_with_no_session_around_it(request, bare_desktop, join, prefix,
                                                        as_root):
    """As in a container: no systemd, no session bus and no XDG_RUNTIME_DIR."""
    if as_root and not IS_ROOT:
        pytest.skip("needs root")
    programs = request.getfixturevalue(prefix) / "bin"
    home, name = bare_desktop.folder, bare_desktop.folder.name.replace("punktd-", "")
    user = ["env", "-i", f"HOME={home}", f"PATH={programs}:/usr/bin:/bin"]
    if IS_ROOT and not as_root:
        os.chown(home, NOBODY, NOBODY)
        user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *user]
    request.addfinalizer(lambda: remove_runtime_files(name))

    (home / "host.conf").write_text("[capture]\nsize = 320x240\n[record]\npath = ~/desktop.mkv\n"
                                    "[web]\nlisten = 127.0.0.1:0\n")
    desktop = bare_desktop.spawn([*user, "punktd-desktop", "--name", name, "--no-x11",
                                  "--session", "mutter"])
    request.addfinalizer(desktop.end)
    daemon = bare_desktop.spawn([*user, "punktd", "--name", name, "--config", "host.conf"])
    request.addfinalizer(daemon.end)

    def decoded():
        return bare_desktop.run(["ffmpeg", "-i", "desktop.mkv", "-f", "framecrc", "-"]).stdout

    def ask(command):
        return bare_desktop.run([*user, "punktd", "--name", name, command]).stdout.strip()

    wait_until(lambda: "capturing the sink" in ask("status"), "sound")
    wait_until(lambda: re.search(r"(?ms)^0,.*^1,", decoded()), "picture and sound in the file")
    assert "320x240" in decoded()
    link = ask("link")
    assert b"<canvas" in fetch(link, "/").body
    viewer = join(link, sound=True)
    assert viewer.wait_for(Frame).keyframe and viewer.wait_for(Sound).data
    daemon.terminate()
    assert daemon.wait(TIMEOUT) == 0


def remove_runtime_files(name):
    for base in [Path("/tmp"), Path(f"/run/user/{os.getuid()}")]:
        for path in base.glob(f"punktd-desktop-*{name}"):
            shutil.rmtree(path)
        for path in base.glob(f"punktd*/{name}.*"):
            path.unlink()
