"""The other tests run on an editable install, which would hide a file that the wheel leaves out."""

import subprocess
import sys
import zipfile

from support import ROOT


def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        licences = {name.partition(".dist-info/licenses/")[2] for name in wheel.namelist()}
    files = (path for path in (ROOT / "src" / "skysift").rglob("*") if path.is_file())
    assert packed == {path.relative_to(ROOT / "src").as_posix() for path in files if "__pycache__" not in path.parts}
    assert {"skysift/outputs/web/static/index.html", "skysift/messages/makers.toml", "skysift/py.typed"} <= packed
    assert {f"src/{name}" for name in packed if name.endswith(("/LICENSE", "/NOTICE"))} <= licences
