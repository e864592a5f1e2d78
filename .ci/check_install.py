"""Install hcl from a wheel and from a git URL, and run the example outside the checkout.

Dependencies are borrowed from the running environment, so nothing is downloaded.
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"hcl", "heterocl", "hcl_mlir"}
PROBE = """
import importlib.util, sys
import hcl, hcl_mlir, heterocl
assert heterocl is hcl and hcl.__file__.startswith(sys.prefix), hcl.__file__
for name in ("dialect", "passes", "backends"):
    assert importlib.util.find_spec(name) is None, f"{name} is a top-level package"
"""


def run(*command: str | Path, cwd: Path) -> None:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")


def check(requirement: str, place: Path) -> None:
    venv.create(place, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(place)}))
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    run(*pip, "--target", site, requirement, cwd=place)
    installed = {each.name for each in site.iterdir() if each.suffix != ".dist-info"} - {"bin"}
    if installed != PACKAGES:
        sys.exit(f"{requirement} installs {sorted(installed)}, not {sorted(PACKAGES)}")
    # A folder named in a .pth file has its own .pth files ignored, which keeps the checkout out.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = [place / "bin" / "python", "-I"]
    run(*python, "-c", PROBE, cwd=place)
    run(*python, shutil.copy(ROOT / "examples" / "convolution.py", place), cwd=place)
    print(f"{place.name}: installed, and the example runs")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        # `build` makes the wheel from the sdist, which checks both.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", scratch, cwd=ROOT)
        (wheel,) = scratch.glob("*.whl")
        check(str(wheel), scratch / "wheel")
        check(f"git+{ROOT.as_uri()}", scratch / "git")


if __name__ == "__main__":
    main()
