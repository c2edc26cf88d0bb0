"""Builds libgpuevent and the compiled module into the wheel, and puts sources into the sdist.

meson-python would do neither: its sdist cannot hold sources from above this folder, and it refuses
to build a stable-ABI package on free-threaded Python.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))
import build_module

SONAME = "libgpuevent.so.1"
MANYLINUX = "manylinux_2_28"
SDIST_FOLDER = "library"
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
        folder = Path(self.folder.name)
        if version == "editable":
            build_module.compile_in_place(project)
            shutil.copy(build_library(project, folder / "build"), package / "gpuevent" / SONAME)
            return
        module = folder / build_module.FILE_NAME
        if portable := os.environ.get("GPUEVENT_PORTABLE"):
            library, platform = use_portable_build(Path(portable), project, module)
        else:
            build_module.compile_module(project, module)
            library = build_library(project, folder / "build")
            platform = sysconfig.get_platform().replace("-", "_")
        build_data["force_include"][str(module)] = f"gpuevent/{module.name}"
        build_data["force_include"][str(library)] = f"gpuevent/{SONAME}"
        build_data["extra_metadata"][str(project / "LICENSE")] = "LICENSE"
        build_data["pure_python"] = False
        build_data["tag"] = wheel_tag(platform)


def use_portable_build(native: Path, project: Path, module: Path) -> tuple[Path, str]:
    """Compiles the module with a release's tools. Gives that release's library and platform."""
    if not build_module.STABLE_ABI:
        raise SystemExit("a release's wheel cannot be built with free-threaded Python")
    headers = native / "python/include/python{}.{}".format(*build_module.OLDEST_PYTHON)
    build_module.compile_module(project, module, [str(native / "cc"), "-s"], headers)
    return native / SONAME, f"{MANYLINUX}_{native.name}"


def wheel_tag(platform: str) -> str:
    if build_module.STABLE_ABI:
        return "cp{}{}-abi3-".format(*build_module.OLDEST_PYTHON) + platform
    python = "cp" + sysconfig.get_config_var("py_version_nodot")
    return f"{python}-{python}{sys.abiflags}-{platform}"


def library_sources(project: Path) -> list[Path]:
    top = [project / name for name in ("meson.build", "meson_options.txt", "LICENSE", "include")]
    return top + [path for path in (project / "src").iterdir() if path.name not in NOT_THE_LIBRARY]


def build_library(project: Path, folder: Path) -> Path:
    options = ["-Dtests=disabled", "-Dcli=false", "-Dexamples=false"]
    subprocess.run(["meson", "setup", folder, project, *options], check=True)
    subprocess.run(["meson", "compile", "-C", folder, "gpuevent:shared_library"], check=True)
    return (folder / "src" / SONAME).resolve(strict=True)
