"""How much a zone per layer, forward and backward, slows the training of a 1B transformer."""

import statistics
import time
from typing import Any

import torch
from report import table, verdict
from torch import nn
from torch.nn import functional

import gpuevent

WIDTH, HEADS, HIDDEN, LAYERS, WORDS = 2048, 16, 5632, 18, 32000
BATCH, TOKENS = 2, 2048
FEW_TOKENS = 8  # the GPU then waits for the host, so the hooks' own time shows in full
PAIRS = 40


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)])
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Any) -> Any:
        qkv = self.qkv(self.norms[0](x)).unflatten(-1, (3, HEADS, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * value)


def time_steps(model: Any, optimizer: Any, tokens: int) -> tuple[list[tuple[float, float]], float]:
    """Pairs of a bare and a traced step's milliseconds, and the zones in a step."""
    words = torch.randint(WORDS, (BATCH, tokens + 1), device="cuda")
    trace = gpuevent.Trace()

    def step_ms() -> float:
        before = time.perf_counter()
        scores = model(words[:, :-1]).flatten(0, 1)
        functional.cross_entropy(scores, words[:, 1:].flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        return (time.perf_counter() - before) * 1000

    def traced_ms() -> float:
        with trace.instrument(model, depth=1):
            return step_ms()

    for _ in range(3):
        traced_ms()
    trace.reset()
    pairs = []
    for index in range(PAIRS):  # in both orders, so that a drift falls on both sides
        times = {side: side() for side in (step_ms, traced_ms)[:: 1 if index % 2 else -1]}
        pairs.append((times[step_ms], times[traced_ms]))
    return pairs, sum(stats.count for stats in trace.summary().values()) / PAIRS


def run() -> bool:
    with torch.device("cuda"):
        layers = [Layer() for _ in range(LAYERS)]
        head = nn.RMSNorm(WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
        model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, *head).bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    size = sum(parameter.numel() for parameter in model.parameters()) / 1e9
    row = table("Training step", "Zones", "Bare, ms", "Traced, ms", "Slower; at most 1%", "")
    met = False
    for tokens in (TOKENS, FEW_TOKENS):
        pairs, zones = time_steps(model, optimizer, tokens)
        slower = statistics.median(traced / bare - 1 for bare, traced in pairs)
        outcome = "no target"
        if tokens == TOKENS:
            met = slower <= 0.01 and zones >= 2 * LAYERS  # noqa: PLR2004
            outcome = verdict(met)
        row(
            f"{size:.2f}B parameters, {BATCH * tokens} tokens",
            f"{zones:.0f}",
            *(f"{statistics.median(side):.2f}" for side in zip(*pairs, strict=True)),
            f"{slower:+.2%}",
            outcome,
        )
    return met
