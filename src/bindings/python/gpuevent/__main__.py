"""The command: python -m gpuevent."""

import argparse
from pathlib import Path

from ._merge import MergeError, merge


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m gpuevent")
    about = "Joins trace files of any processes and hosts on one wall clock, one process each."
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("merge", help="join trace files", description=about)
    command.add_argument("files", nargs="+", type=Path, help="trace files, plain or gzipped")
    command.add_argument(
        "-o", "--output", required=True, type=Path, help="the file to write; .gz gzips it"
    )
    arguments = parser.parse_args()
    try:
        merge(arguments.files, arguments.output)
    except MergeError as error:
        parser.exit(1, f"{command.prog}: {error}\n")


if __name__ == "__main__":
    main()
