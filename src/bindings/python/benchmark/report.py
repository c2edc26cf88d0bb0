"""Markdown tables."""

from collections.abc import Callable


def verdict(met: bool) -> str:
    return "ok" if met else "MISS"


def _print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(*headings: str) -> Callable[..., None]:
    """Prints the head, and returns the function that prints a row."""
    print()
    _print_row(*headings)
    print("|---" * len(headings) + "|")
    return _print_row
