"""The sources' ids and a rule's state, as tensors that grow, resume and agree across ranks."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, Self

import torch
import torch.distributed as dist
from torch import Tensor, nn

from losswright.losses._conventions import float64_device, require
from losswright.losses._ranks import sums_over_ranks
from losswright.losses.plasticity.memory import Memory
from losswright.losses.plasticity.rows import sparing, spread_over

SourceIds = Tensor | Sequence[Any]

_SMALL_NUMBER = re.compile("0|[1-9][0-9]{0,5}")


class Ledger(Memory):
    """Gives each id a slot on the last axis of the state's tensors, in the order in which ids first appear.

    ``start(S)`` is a rule's state, a named tuple, for S sources.
    """

    totals: Tensor
    """Each source's rows and their summed loss."""
    class_rows: Tensor

    def __init__(
        self,
        start: Callable[[int], Any],
        sources: Iterable[Any] | None,
        trusted: Iterable[Any] | None,
    ) -> None:
        super().__init__()
        self.ids: list[Any] = []
        self.trusted: Tensor | None = None
        self._slots: dict[str, int] = {}
        self._declared = None if sources is None else _listed(sources, "sources")
        self._trusted = set() if trusted is None else set(map(_key, _listed(trusted, "trusted")))
        self._state_type = type(start(0))

        def tensors(count: int) -> dict[str, Tensor]:
            return start(count)._asdict() | {"totals": torch.zeros(2, count)}

        empty, one = tensors(0), tensors(1)
        self._by_source = [name for name in empty if empty[name].shape != one[name].shape]
        for name, tensor in tensors(len(set(map(_key, self._declared or [])))).items():
            self.remember(name, tensor, empty[name].shape)
        self._admit(self._declared or [])
        if self._declared is not None and (strangers := self._trusted - self._slots.keys()):
            raise ValueError(f"trusted must be among sources, got {min(strangers)!r}. Add it to sources.")

    @property
    def state(self) -> Any:
        """The rule's state."""
        tensors = vars(self) | self._buffers  # a Module's own look-up of a buffer is slow
        return self._state_type(*[tensors[name] for name in self._state_type._fields])

    def store(self, old: Any, new: Any, sums: Tensor) -> None:
        """Write the next state into ``old``, and add each source's rows and summed loss to its totals."""
        for kept, tensor in zip(old, new, strict=True):
            if tensor is not kept:
                kept.copy_(tensor)
        self.totals.add_(sums)

    def follow(self, tensor: Tensor) -> None:
        """Move to the tensor's device."""
        if float64_device(tensor.device) != self.totals.device:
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

    def report(
        self, weights: Tensor, recent_loss: Tensor, suspicion: Tensor, **evidence: Tensor
    ) -> list[dict[str, Any]]:
        """One record a source. Rank 1 has the lowest weight, or among equals the highest suspicion."""
        (rows, total), weights = self.totals, sparing(self.trusted, weights, 1)
        order = suspicion.nan_to_num(-torch.inf).argsort(descending=True, stable=True)
        columns = {
            "rows": rows.round().long(),
            "mean_loss": (total / rows).where(rows > 0.5, torch.nan),
            "recent_loss": recent_loss,
            "weight": weights,
            "judged": self.state.judged.bool(),
            "rank": order[weights[order].argsort(stable=True)].argsort() + 1,
            "suspicion": suspicion,
            **evidence,
        }
        records = zip(self.ids, *(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(("source", *columns), values, strict=True)) for values in records]

    def _find(self, sources: SourceIds) -> tuple[Tensor, list[Any]]:
        """The slots, with -1 for ids that have none, and those ids."""
        device = self.totals.device
        if isinstance(sources, Tensor):
            if _is_integer_tensor(sources) and sources.numel():
                slots = self._table.take(sources.to(self._table).clamp(-1, self._table.numel() - 1))
                if int(slots.min()) >= 0:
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
        for name in self._by_source:
            if missing := len(self.ids) - getattr(self, name).shape[-1]:
                self.replace(name, nn.functional.pad(getattr(self, name), (0, missing)))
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

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self.trusted = None if self.trusted is None else self.trusted.to(self.totals.device)
        return self


def curves(report: list[dict[str, Any]]) -> dict[str, float]:
    """The recent loss and the weight of each source that has been seen, under names for a logger."""
    seen = [record for record in report if record["rows"]]
    columns = {"loss": "recent_loss", "weight": "weight"}
    return {f"{tag}/source_{each['source']}": each[name] for tag, name in columns.items() for each in seen}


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
