"""A device that computes on the CPU, and refuses whatever CUDA or Apple's GPUs would refuse."""

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

GPU = torch.device("mps", 0)  # a name for which torch asks no driver
CPU = torch.device("cpu")

RNNS = {"gru", "lstm"}
INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
ONLY_ON_CPU = {"numpy", "__array__", "data_ptr"}
ACROSS_DEVICES = {"copy_", "view_as", "expand_as", "_has_compatible_shallow_copy_type", "__set__"}
TAKE_NO_SCALARS = {"cat", "stack"}


class DeviceError(AssertionError):
    """Not a `RuntimeError`, which the product might catch."""


def on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def _tensors(values):
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


def _marked(result):
    for tensor in _tensors([result]):
        if tensor.dtype == torch.float64:
            raise DeviceError("mps has no float64")
        tensor.untyped_storage().on_gpu = True
    return result


def _moved(tensor, device, dtype=None, copy=False):
    leaves = device is not None and (device.type == GPU.type) != on_gpu(tensor)
    moved = tensor.to(dtype or tensor.dtype, copy=copy or leaves)
    return _marked(moved) if on_gpu(tensor) != leaves else moved


def _device_of(tensor):
    return GPU if on_gpu(tensor) else CPU


def _flatten(rnn):
    """As cuDNN does, whenever torch asks it to."""
    weights = list(rnn.parameters())
    if weights[0].device == GPU:
        flat = nn.utils.parameters_to_vector(weights).detach()
        nn.utils.vector_to_parameters(flat, weights)


def _no_backward():
    raise DeviceError("cuDNN has no backward pass for an RNN in eval mode")


class PretendGpu(TorchFunctionMode):
    """Marks the storages that are on `GPU`. Backward passes run outside it, and are not checked."""

    def __enter__(self):
        self._flatten, nn.RNNBase.flatten_parameters = nn.RNNBase.flatten_parameters, _flatten
        return super().__enter__()

    def __exit__(self, *error):
        nn.RNNBase.flatten_parameters = self._flatten
        return super().__exit__(*error)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__":
            name = function.__self__.__name__
        if name == "device" and isinstance(args[0], Tensor):
            return GPU if on_gpu(args[0]) else function(*args)  # transformers loads through `meta`
        if name == "is_cpu":
            return not on_gpu(args[0])
        if name == "cpu":
            return _moved(args[0], CPU)
        if name in ("to", "type_as"):
            copy = kwargs.pop("copy", False)
            if isinstance(like := [*args, None][1], Tensor):
                return _moved(args[0], _device_of(like), like.dtype, copy)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            return _moved(args[0], device, dtype, copy)
        if str(kwargs.get("device")) not in ("None", "meta") and name != "_parse_to":
            device = torch.device(kwargs["device"])
            return _moved(function(*args, **kwargs | {"device": CPU}), device)
        tensors = list(_tensors([*args, *kwargs.values()]))
        if name in ACROSS_DEVICES or not any(map(on_gpu, tensors)):
            return function(*args, **kwargs)
        self._check(name, args, tensors)
        result = function(*args, **kwargs)
        if name in RNNS and result[0].requires_grad:
            _, training, *_ = (arg for arg in args if isinstance(arg, bool))
            result[0].register_hook(lambda _: None if training else _no_backward())
        _marked(result[0] if name.endswith("_sequence") else result)  # lengths stay on the CPU
        return result

    def _check(self, name, args, tensors):
        if name in ONLY_ON_CPU:
            raise DeviceError(f"{name} needs a tensor on the CPU")
        if name in RNNS:
            state, weights = args[2:4] if isinstance(args[3], list) else args[1:3]  # packed or not
            if len({weight.untyped_storage().data_ptr() for weight in weights}) > 1:
                raise DeviceError("cuDNN would gather this RNN's weights at every call")
            if not all(part.is_contiguous() for part in _tensors([state])):
                raise DeviceError("cuDNN needs a contiguous state")
            if torch.is_autocast_enabled(GPU.type):
                raise DeviceError("under autocast cuDNN takes float16, whichever type was asked")
        if name in RNNS or name.endswith("_sequence"):
            if any(on_gpu(tensor) for tensor in tensors if not tensor.is_floating_point()):
                raise DeviceError(f"{name} needs its lengths on the CPU")
            tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
        if name in INDEXING:  # indices may come from the CPU
            tensors = list(_tensors([args[0], *args[2:]]))
        # A number may stay on the CPU, unless it is what changes.
        changes = name in INDEXING or name.startswith("__i") or name[-1] == "_" != name[0]
        for tensor in tensors:
            scalar = not tensor.dim() and name not in TAKE_NO_SCALARS
            if not on_gpu(tensor) and (not scalar or (changes and tensor is args[0])):
                raise DeviceError(f"{name} got tensors on two devices")
