"""The command: which file each writer makes, and writing or comparing them."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from . import description, dotnet, elixir, python, releases, ruby, version_script
from .model import Abi, HeaderError

ROOT = Path(__file__).resolve().parents[3]

OUTPUTS: dict[str, Callable[[Abi], str]] = {
    "src/api/exports.map": version_script.render,
    "src/api/gpuevent.json": description.render,
    "src/bindings/dotnet/src/Interop/Native.cs": dotnet.render_native,
    "src/bindings/dotnet/src/Interop/Structs.cs": dotnet.render_structs,
    "src/bindings/elixir/lib/gpu_event/abi.ex": elixir.render,
    "src/bindings/python/gpuevent/_abi.py": python.render,
    "src/bindings/ruby/lib/gpuevent/abi.rb": ruby.render,
}


def stale_outputs(root: Path) -> dict[str, str]:
    """The right text of each file that does not have it."""
    abi = releases.load(root)
    wanted = {name: render(abi) for name, render in OUTPUTS.items()}
    return {
        name: text
        for name, text in wanted.items()
        if not (root / name).exists() or (root / name).read_text(encoding="utf-8") != text
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Writes the files derived from gpuevent.h.")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")
    checking = parser.parse_args().check
    try:
        stale = stale_outputs(ROOT)
    except HeaderError as error:
        print(f"gpuevent.h: {error}", file=sys.stderr)
        return 1
    for name, text in stale.items():
        if checking:
            print(f"{name} is out of date: run src/bindings/generate", file=sys.stderr)
        else:
            (ROOT / name).write_text(text, encoding="utf-8")
            print(f"Wrote {name}")
    return 1 if checking and stale else 0
