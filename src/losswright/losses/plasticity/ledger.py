"""The sources' ids and a rule's state, as buffers that grow, resume and agree across ranks."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, Self

import torch
import torch.distributed as dist
from torch import Tensor, nn

from losswright.losses._conventions import require
from losswright.losses._ranks import sums_over_ranks
from losswright.losses.plasticity.rows import sparing, spread_over

SourceIds = Tensor | Sequence[Any]

_SMALL_NUMBER = re.compile("0|[1-9][0-9]{0,5}")


class Ledger(nn.Module):
    """Gives each id a slot on the last axis of every buffer, in the order in which ids first appear.

    ``empty`` is a rule's state, a named tuple, for no sources.
    """

    totals: Tensor
    trusted: Tensor | None

    def __init__(self, empty: Any, sources: Iterable[Any] | None, trusted: Iterable[Any] | None) -> None:
        super().__init__()
        self._state_type = type(empty)
        self._shapes = {name: tensor.shape for name, tensor in empty._asdict().items()} | {"totals": (2, 0)}
        for name, tensor in empty._asdict().items():
            self.register_buffer(name, tensor)
        self.register_buffer("totals", torch.zeros(2, 0, dtype=torch.float64))
        self.register_buffer("trusted", None, persistent=False)
        self.ids: list[Any] = []
        self._slots: dict[str, int] = {}
        self._declared = None if sources is None else _listed(sources, "sources")
        self._trusted = set() if trusted is None else set(map(_key, _listed(trusted, "trusted")))
        self._admit(self._declared or [])
        if self._declared is not None and (strangers := self._trusted - self._slots.keys()):
            raise ValueError(f"trusted must be among sources, got {min(strangers)!r}. Add it to sources.")

    @property
    def state(self) -> Any:
        """The rule's state."""
        return self._state_type._make(map(self._buffers.__getitem__, self._state_type._fields))

    def store(self, state: Any, sums: Tensor) -> None:
        """Keep the next state, and add each source's rows and summed loss, ``(2, S)``, to its totals."""
        torch._foreach_copy_([*self.state], [*state])  # torch 2.11 cannot compile named tuples here
        self.totals.add_(sums)

    def follow(self, tensor: Tensor) -> None:
        """Move to the tensor's device."""
        if tensor.device != self.totals.device:
            self.to(tensor.device)

    def enrol(self, sources: SourceIds, losses: Tensor, shared: bool) -> Tensor:
        """A slot for each of ``losses``, flat. New ids get one, the same on all ranks if ``shared``."""
        if self._declared is not None and self._is_range and _is_integer_tensor(sources):
            slots = torch.as_tensor(sources, dtype=torch.int64, device=self.totals.device)
            message = f"sources must lie in the declared 0..{len(self.ids) - 1}: declare every id, or none."
            require((slots >= 0) & (slots < len(self.ids)), message, slots)
            return spread_over(slots, losses)

        slots, strangers = self._find(sources)
        flat = spread_over(slots, losses)
        if self._declared is not None:
            if strangers:
                raise ValueError(f"sources holds {strangers[0]!r}, which was not declared. Declare every id.")
            return flat
        if shared and sums_over_ranks(self.totals.new_tensor(len(strangers)))[0] > 0:
            everyone: list[Any] = [None] * dist.get_world_size()
            dist.all_gather_object(everyone, strangers)
            strangers = [source for found in everyone for source in found]
        if not strangers:
            return flat
        self._admit(sorted(strangers, key=lambda source: (isinstance(source, str), source)))
        return spread_over(self._find(sources)[0], losses)

    def look_up(self, weights: Tensor, sources: SourceIds, losses: Tensor) -> Tensor:
        """The weight of each of ``losses``, 1 for an unknown source. Nothing is stored."""
        if self._is_range and _is_integer_tensor(sources):
            slots = torch.as_tensor(sources, dtype=torch.int64, device=weights.device)
            slots = slots.where((slots >= 0) & (slots < len(self.ids)), -1)
        else:
            slots = self._find(sources)[0]
        weights = nn.functional.pad(sparing(self.trusted, weights, 1), (0, 1), value=1)
        return weights[spread_over(slots, losses)].to(losses).view_as(losses)

    def report(self, weights: Tensor) -> list[dict[str, Any]]:
        """One record a source."""
        (rows, total), weights = self.totals, sparing(self.trusted, weights, 1)
        columns = [column.tolist() for column in (rows.long(), total / rows, weights, self.state.judged)]
        names = ("source", "rows", "mean_loss", "weight", "judged")
        return [dict(zip(names, values, strict=True)) for values in zip(self.ids, *columns, strict=True)]

    def _find(self, sources: SourceIds) -> tuple[Tensor, list[Any]]:
        """The slots, with -1 for ids that have none, and those ids."""
        device = self.totals.device
        if isinstance(sources, Tensor):
            if _is_integer_tensor(sources) and sources.numel():
                slots = self._table.take(sources.to(self._table).clamp(-1, self._table.numel() - 1))
                if slots.min().item() >= 0:
                    return slots.to(device), []
            distinct, places = sources.unique(return_inverse=True)
            ids = distinct.tolist()
        else:
            seen: dict[Any, int] = {}
            places = torch.tensor(_numbered(_listed(sources, "sources"), seen), dtype=torch.int64)
            ids = list(seen)
        found = [self._slots.get(_key(source), -1) for source in ids]
        strangers = [source for source, slot in zip(ids, found, strict=True) if slot < 0]
        return torch.tensor(found, dtype=torch.int64, device=device)[places.to(device)], strangers

    def _admit(self, ids: Iterable[Any]) -> None:
        for source in ids:
            if self._slots.setdefault(_key(source), len(self.ids)) == len(self.ids):
                self.ids.append(source)
        for name in self._shapes:
            if (buffer := getattr(self, name)).ndim:
                setattr(self, name, nn.functional.pad(buffer, (0, len(self.ids) - buffer.shape[-1])))
        if self._trusted:
            held = [key in self._trusted for key in self._slots]
            self.trusted = torch.tensor(held, dtype=torch.bool, device=self.totals.device)
        self._is_range = list(self._slots) == list(map(str, range(len(self.ids))))
        # The slot of each small whole number. The last entry, -1, also answers for all numbers out of range.
        numbers = {int(key): slot for key, slot in self._slots.items() if _SMALL_NUMBER.fullmatch(key)}
        self._table = torch.full((max(numbers, default=0) + 2,), -1, device="cpu")
        self._table[list(numbers)] = self._table.new_tensor(list(numbers.values()))

    def get_extra_state(self) -> Tensor:
        """The ids as the bytes of a JSON list, because safetensors stores tensors alone."""
        return torch.tensor(list(json.dumps(self.ids).encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.ids, self._slots = [], {}
        self._admit([*json.loads(bytes(state.tolist())), *(self._declared or [])])

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        # The saved state decides the sizes that start at 0, such as the number of sources. Others must match.
        for name, shape in self._shapes.items():
            if (saved := state_dict.get(prefix + name)) is not None:
                sizes = [mine or theirs for mine, theirs in zip(shape, saved.shape, strict=False)]
                setattr(self, name, getattr(self, name).new_zeros(sizes))
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(moving_only(fn), recurse)


def moving_only(convert: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """For ``nn.Module._apply``: follow moves but no cast, and stay off Apple's GPUs, which lack float64."""

    def moved(tensor: Tensor) -> Tensor:
        device = convert(torch.empty(0, device=tensor.device)).device
        return tensor.to("cpu" if device.type == "mps" else device)

    return moved


def _is_integer_tensor(sources: SourceIds) -> bool:
    return isinstance(sources, Tensor) and not sources.is_floating_point()


def _key(source: Any) -> str:
    """What identifies a source: 1, 1.0 and "1" are the same one."""
    if isinstance(source, str):
        return source
    if not isinstance(source, Real) or source != source:
        raise ValueError(f"A source id must be a number or text, got {source!r}. Give every row a source.")
    return str(source if source % 1 else int(source))  # type: ignore[call-overload]


def _listed(ids: Any, name: str) -> list[Any]:
    """Plain Python values from a tensor, an array, a Series or a collection."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable) or getattr(ids, "ndim", 1) == 0:
        raise ValueError(f"{name} must be a collection of ids, got {ids!r}. Pass a list, or range(S).")
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    return [source.tolist() if hasattr(source, "tolist") else source for source in ids]


def _numbered(ids: Sequence[Any], seen: dict[Any, int]) -> list[Any]:
    """The same nesting of lists, with each id's position among the distinct ids in ``seen``."""
    return [
        _numbered(source, seen) if isinstance(source, list) else seen.setdefault(source, len(seen))
        for source in ids
    ]
