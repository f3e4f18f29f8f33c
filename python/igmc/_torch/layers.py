"""A module as the layers and flat parameters of igmc's own engine."""

from dataclasses import dataclass, field
from typing import Any

import torch
import torch.fx
import torch.nn.functional as F
from torch import Tensor, nn

_ACTIVATIONS = {"relu": "relu", "relu_": "relu", "silu": "silu", "tanh": "tanh"}
#: Steps that only move values or work out a shape. A wrong guess fails the check on rows.
_PASSIVE = {
    "flatten", "view", "reshape", "squeeze", "unsqueeze", "contiguous", "identity", "size", "getattr",
    "getitem", "dropout", "dropout1d", "dropout2d",
}  # fmt: skip
#: Steps that may end a classifier, and stand nowhere else.
_LINKS = {"softmax", "logsoftmax", "log_softmax", "sigmoid"}


class Unsupported(Exception):
    """The engine cannot compute this module."""


@dataclass
class Network:
    """Layers as the library declares them, and their (inputs + 1) × outputs matrices, with the bias last."""

    layers: list[Any] = field(default_factory=list)
    blocks: list[Tensor] = field(default_factory=list)

    def add(self, layer: Any, matrix: Tensor, bias: Tensor | None) -> None:
        matrix = matrix.detach().float().cpu()
        last = torch.zeros(matrix.shape[1]) if bias is None else bias.detach().float().cpu()
        self.layers.append(layer)
        self.blocks.append(torch.cat([matrix, last[None]]))

    def add_linear(self, linear: nn.Linear, channels: int = 1) -> None:
        """`channels` are those of the image before it: PyTorch flattens them first, and the engine last."""
        if linear.in_features % channels:
            raise Unsupported("a linear layer reads only part of its input")
        weight = linear.weight.reshape(linear.out_features, channels, -1).permute(2, 1, 0)
        self.add({"dense": {"units": linear.out_features}}, weight.flatten(0, 1), linear.bias)

    def pad_one_logit(self) -> None:
        """Turns a single logit z into the logits (0, z)."""
        self.layers[-1] = {"dense": {"units": 2}}
        self.blocks[-1] = F.pad(self.blocks[-1], (1, 0))

    def parameters(self) -> Any:
        return torch.cat([block.flatten() for block in self.blocks]).numpy()


def _side(value: Any) -> int:
    sides = set(value) if isinstance(value, tuple | list) else {value}
    if len(sides) != 1:
        raise Unsupported(f"a window of {value} is not square")
    return sides.pop()


def _pool(kind: str, kernel_size: Any, stride: Any = None, padding: Any = 0, *_: Any, **more: Any) -> Any:
    if _side(padding) != 0 or more.get("ceil_mode") or _side(more.get("dilation", 1)) != 1:
        raise Unsupported("a pool has padding, dilation or ceil_mode")
    return {kind: {"size": _side(kernel_size), "stride": _side(stride or kernel_size)}}


def _convolution(conv: nn.Conv2d) -> Any:
    kernel = _side(conv.kernel_size)
    if conv.groups != 1 or _side(conv.dilation) != 1 or conv.padding_mode != "zeros":
        raise Unsupported("a convolution has groups, dilation or padding other than zeros")
    padding = (
        {"same": kernel // 2, "valid": 0}[conv.padding]
        if isinstance(conv.padding, str)
        else _side(conv.padding)
    )
    return {
        "conv": {
            "channels": conv.out_channels,
            "kernel": kernel,
            "stride": _side(conv.stride),
            "padding": padding,
        }
    }


def translate(module: nn.Module, channels: int, linked: bool) -> Network:
    """The whole module in evaluation mode, for inputs with so many channels. `linked` allows a last link."""
    root = nn.Sequential(module)
    try:
        graph = torch.fx.Tracer().trace(root)
    except Exception as cause:
        raise Unsupported(f"its forward method cannot be traced ({cause})") from cause
    network, link = Network(), None
    for node in graph.nodes:
        if node.op in ("placeholder", "output"):
            continue
        step = root.get_submodule(str(node.target)) if node.op == "call_module" else None
        name = str(
            getattr(node.target, "__name__", node.target) if step is None else type(step).__name__
        ).lower()
        if link and name not in _PASSIVE:
            raise Unsupported(f"the engine has no {link} between layers")
        if linked and name in _LINKS:
            link = name
        elif isinstance(step, nn.Linear):
            network.add_linear(step, channels)
            channels = 1
        elif isinstance(step, nn.Conv2d):
            network.add(_convolution(step), step.weight.permute(2, 3, 1, 0).flatten(0, 2), step.bias)
            channels = step.out_channels
        elif name.replace("_", "") in ("maxpool2d", "avgpool2d"):
            kind = "max_pool" if name.startswith("max") else "average_pool"
            options = node.kwargs if step is None else vars(step)
            network.layers.append(_pool(kind, *node.args[1:], **options))
        elif name in _ACTIVATIONS:
            network.layers.append(_ACTIVATIONS[name])
        elif name not in _PASSIVE:
            raise Unsupported(f"the engine has no {name}")
    if not network.layers or "dense" not in network.layers[-1]:
        raise Unsupported("it does not end with a linear layer")
    return network


def engine_rows(inputs: Any) -> Any:
    """A batch as row × height × width × channel."""
    if not isinstance(inputs, Tensor) or not inputs.is_floating_point() or inputs.ndim not in (2, 3, 4):
        raise Unsupported("its inputs are not a floating-point table or batch of images")
    rows = inputs.detach().float().cpu()
    rows = (
        rows[:, None, None]
        if rows.ndim == 2
        else rows[..., None]
        if rows.ndim == 3
        else rows.permute(0, 2, 3, 1)
    )
    return rows.contiguous().numpy()
