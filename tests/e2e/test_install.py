"""`make install` and `make uninstall`, under a DESTDIR."""

import os
import subprocess

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("prefix, units", [("/usr", "lib"), ("/home/me/.local", "share")])
def test_install_puts_the_units_where_systemd_looks_and_uninstall_leaves_nothing(tmp_path, prefix,
                                                                                 units):
    def make(target):
        subprocess.run(["make", "--old-file=all", target, f"BUILD={BUILD}", f"PREFIX={prefix}",
                        f"DESTDIR={tmp_path}"], cwd=ROOT, env={"PATH": os.environ["PATH"]},
                       check=True, timeout=120)

    make("install")
    installed = tmp_path / prefix[1:]
    for name in ["punktd", "punktd-desktop"]:
        assert os.access(installed / "bin" / name, os.X_OK)
        unit = installed / units / "systemd/user" / f"{name}.service"
        assert f"\nExecStart={prefix}/bin/{name} " in unit.read_text()
    for page in ["man1/punktd.1", "man5/punktd.conf.5"]:
        assert (installed / "share/man" / page).is_file()
    make("uninstall")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
