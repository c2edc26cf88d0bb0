"""A zone for each module of a PyTorch model, forward and backward.

Only `Trace.instrument` imports this, and with it PyTorch.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import torch

from ._backward import time_backward

if TYPE_CHECKING:
    from ._trace import Trace

_CONTAINERS = (
    torch.nn.ModuleList,
    torch.nn.ModuleDict,
    torch.nn.ParameterList,
    torch.nn.ParameterDict,
)


def _tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _tensors_in(item)
    elif isinstance(value, Mapping):
        yield from _tensors_in(list(value.values()))
    elif is_dataclass(value):
        yield from _tensors_in(getattr(value, "__dict__", None))


class _ModuleZones:
    """The hooks of one module. Without a trace, they do nothing."""

    def __init__(self, trace: Trace | None, name: str, backward: bool) -> None:
        self.trace, self._name, self._backward = trace, name, backward
        self._thread = threading.local()

    def before(self, *_: object) -> None:
        if torch.compiler.is_compiling() or self.trace is None or not self.trace.enabled:
            return
        calls = self._thread.__dict__.setdefault("calls", [])
        first_node = torch.autograd._get_sequence_nr()
        calls.append((self.trace, self.trace.begin(self._name), first_node))

    def after(self, _module: object, _inputs: object, output: object) -> None:
        if torch.compiler.is_compiling() or not (calls := getattr(self._thread, "calls", None)):
            return
        trace, zone, first_node = calls.pop()
        trace.end(zone)
        nodes = range(first_node, torch.autograd._get_sequence_nr())
        if self._backward and nodes:
            time_backward(trace, f"{self._name} backward", _tensors_in(output), nodes)

    def call(self, function: Callable[..., Any], /, *inputs: Any, **options: Any) -> Any:
        output = None
        self.before()
        try:
            output = function(*inputs, **options)
        finally:
            self.after(None, inputs, output)
        return output

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model, such as an average of its weights, makes no zones."""
        return _ModuleZones, (None, self._name, False)


def _is_compiled_in_place(module: Any) -> bool:
    return getattr(module, "_compiled_call_impl", None) is not None


def _children(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """A container is never called, so its members count as its owner's children."""
    if _is_compiled_in_place(module) or hasattr(module, "_orig_mod"):
        return  # what is inside a compiled module cannot be timed
    for name, child in module.named_children():
        if isinstance(child, _CONTAINERS):
            yield from _children(child, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", child


def _named_modules(model: Any, depth: int | None) -> dict[Any, str]:
    """A module that is used in several places has the name of the shallowest."""
    names = {model: type(getattr(model, "_orig_mod", model)).__name__}
    parents, level = [("", model)], 0
    while parents and level != depth:
        children = [child for prefix, parent in parents for child in _children(parent, prefix)]
        parents, level = [], level + 1
        for name, child in children:
            if child not in names:
                names[child] = name
                parents.append((f"{name}.", child))
    return names


def _wrap_compiled_call(module: Any, zones: _ModuleZones) -> Callable[[], None]:
    """`module.compile()` compiles the module's hooks too, so the zone goes around that call."""
    compiled = module._compiled_call_impl
    timed = module._compiled_call_impl = partial(zones.call, compiled)

    def undo() -> None:
        if module._compiled_call_impl is timed:
            module._compiled_call_impl = compiled

    return undo


def _add_after_hook(module: Any, key: int, zones: _ModuleZones) -> Callable[[], None]:
    """As `register_forward_hook(always_call=True)`, but with the same key in every module.

    torch.compile looks at such a hook's key. With one each, it would compile every layer anew.
    """
    module._forward_hooks[key] = zones.after
    module._forward_hooks_always_called[key] = True

    def undo() -> None:
        module._forward_hooks.pop(key, None)
        module._forward_hooks_always_called.pop(key, None)

    return undo


def add_hooks(
    trace: Trace, model: Any, depth: int | None, backward: bool
) -> list[Callable[[], None]]:
    """Returns the calls that take them off again."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"expected a torch.nn.Module, not {type(model).__name__}")
    undo: list[Callable[[], None]] = []
    key = torch.utils.hooks.RemovableHandle(OrderedDict()).id  # one that no other hook has
    for module, name in _named_modules(model, depth).items():
        if isinstance(module, torch.jit.ScriptModule):  # it takes no hooks
            continue
        zones = _ModuleZones(trace, name, backward)
        undo.append(partial(setattr, zones, "trace", None))
        if _is_compiled_in_place(module):
            undo.append(_wrap_compiled_call(module, zones))
        else:
            undo.append(module.register_forward_pre_hook(zones.before, prepend=True).remove)
            undo.append(_add_after_hook(module, key, zones))
    return undo
