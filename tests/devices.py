"""What can be known of a GPU without one: the `meta` device stands in for it.

It has no values, so `.item()`, `nonzero` and boolean masks, which would wait for a GPU, all raise.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
COPIES = (aten.to, aten._to_copy)
TAKE_LENGTHS_ON_THE_HOST = (aten._pack_padded_sequence, aten._pad_packed_sequence, aten.lstm)


class StrictDevice(TorchDispatchMode):
    """Refuses to mix devices, as CUDA does and `meta` doesn't always. Counts copies that wait."""

    def __init__(self):
        super().__init__()
        self.waits = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        if operator.overloadpacket not in TAKE_LENGTHS_ON_THE_HOST:
            assert len({each.device for each in tensors if each.dim()}) <= 1, operator
        target = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.device)]
        if operator.overloadpacket in COPIES and target and target[0] != args[0].device:
            self.waits += not (kwargs.get("non_blocking") or any(each is True for each in args))
            if args[0].is_meta:
                return torch.zeros(args[0].shape, dtype=args[0].dtype)
        return operator(*args, **kwargs)
