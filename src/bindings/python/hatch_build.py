"""Builds libgpuevent into the wheel, and puts its sources into the sdist."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SONAME = "libgpuevent.so.1"
SDIST_FOLDER = "native"
NOT_THE_LIBRARY = {"bindings", "cli"}


class LibraryHook(BuildHookInterface):  # type: ignore[type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        package = Path(self.root)
        in_sdist = (package / SDIST_FOLDER).is_dir()
        project = package / SDIST_FOLDER if in_sdist else package.parents[2]
        if self.target_name == "sdist":
            for source in library_sources(project):
                name = f"{SDIST_FOLDER}/{source.relative_to(project)}"
                build_data["force_include"][str(source)] = name
            return
        self.folder = tempfile.TemporaryDirectory()
        library = build_library(project, Path(self.folder.name))
        if version == "editable":
            shutil.copy(library, package / "gpuevent" / SONAME)
            return
        build_data["force_include"][str(library)] = f"gpuevent/{SONAME}"
        build_data["extra_metadata"][str(project / "LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        # ctypes needs no particular Python, so one wheel serves them all.
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")


def library_sources(project: Path) -> list[Path]:
    top = [project / name for name in ("meson.build", "meson_options.txt", "LICENSE", "include")]
    return top + [path for path in (project / "src").iterdir() if path.name not in NOT_THE_LIBRARY]


def build_library(project: Path, folder: Path) -> Path:
    options = ["-Dtests=disabled", "-Dcli=false", "-Dexamples=false"]
    subprocess.run(["meson", "setup", folder, project, *options], check=True)
    subprocess.run(["meson", "compile", "-C", folder, "gpuevent:shared_library"], check=True)
    return (folder / "src" / SONAME).resolve(strict=True)
