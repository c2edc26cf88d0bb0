"""A Triton matrix product, and 24 configurations of it."""

import triton
import triton.language as tl

CONFIGS = [
    triton.Config(
        {"rows": rows, "columns": columns, "depth": depth}, num_warps=warps, num_stages=stages
    )
    for rows, columns, warps in [
        (64, 64, 4),
        (64, 128, 4),
        (128, 64, 4),
        (128, 128, 4),
        (128, 128, 8),
        (128, 256, 8),
    ]
    for depth in (32, 64)
    for stages in (3, 4)
]


@triton.jit
def product(a, b, out, size, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr):
    """Of square matrices whose size is a multiple of every block's."""
    row = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    column = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    inner = tl.arange(0, depth)
    total = tl.zeros((rows, columns), tl.float32)
    for start in range(0, size, depth):
        left = tl.load(a + row * size + start + inner[None, :])
        right = tl.load(b + (start + inner[:, None]) * size + column)
        total = tl.dot(left, right, total)
    tl.store(out + row * size + column, total.to(tl.float16))


def grid(arguments):
    return arguments["size"] // arguments["rows"], arguments["size"] // arguments["columns"]
