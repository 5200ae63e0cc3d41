"""The systemd units, made to run the programs of this tree."""

from harness import ROOT


def write_units(folder, punktd):
    folder.mkdir(parents=True)
    for unit in (ROOT / "systemd").glob("*.service"):
        text = unit.read_text().replace("@BINDIR@/punktd-", f"{ROOT}/scripts/punktd-")
        (folder / unit.name).write_text(text.replace("@BINDIR@/punktd", str(punktd)))
    return folder
