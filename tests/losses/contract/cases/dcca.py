from functools import partial

import torch

from losswright.losses.dcca import DCCALoss, EckartYoungLoss, dcca_loss, eckart_young_loss
from tests.losses.contract.case import Case, changing
from tests.losses.moment_oracles import dcca_oracle, eckart_young_oracle

MISTAKES = {
    "h2 must have 30 rows": changing("h2", lambda view: view[1:]),
    "h1 must be floats of shape": changing("h1", lambda view: view[:, 0]),
    "h2 must be floats": changing("h2", torch.Tensor.long),
    "mask must be booleans.*int64": lambda batch: batch | {"mask": torch.ones(30, dtype=torch.long)},
    r"mask must be booleans.*\(29,\)": lambda batch: batch | {"mask": torch.ones(29, dtype=torch.bool)},
}


def batch(rows, generator, widths):
    draw = partial(torch.randn, generator=generator, dtype=torch.float64)
    shared = draw(rows, max(widths))
    return {f"h{number}": 3 + shared[:, :width] + draw(rows, width) for number, width in enumerate(widths, 1)}


def call(module, batch):
    return module(*(view for name, view in batch.items() if name != "mask"), mask=batch.get("mask"))


def first_rows(count):
    return lambda batch: {name: view[:count] for name, view in batch.items()}


def case(name, widths, **fields):
    return Case(
        name=name,
        batch=partial(batch, widths=widths),
        gradients=[f"h{number + 1}" for number in range(len(widths))],
        call=call,
        ranks="joined",
        rows=30,
        **fields,
    )


def dcca_case(name, widths, first_rank_rows=4, **options):
    too_few = (
        {"drop_last.*EckartYoungLoss": first_rows(max(widths) + 1)} if options.get("whiten", True) else {}
    )
    return case(
        name,
        widths,
        oracle=partial(dcca_oracle, **options),
        module=partial(DCCALoss, **options),
        function=lambda **views: dcca_loss(*views.values(), **options),
        mistakes=MISTAKES | too_few,
        first_rank_rows=first_rank_rows,
    )


def eckart_young_case(name, widths, first_rank_rows):
    return case(
        name,
        widths,
        oracle=lambda **views: eckart_young_oracle(list(views.values())),
        module=EckartYoungLoss,
        function=lambda **views: eckart_young_loss(*views.values()),
        mistakes=MISTAKES
        | {"at least 4 rows": first_rows(3), "equally wide": changing("h2", lambda view: view[:, 1:])},
        first_rank_rows=first_rank_rows,
    )


CASES = [
    dcca_case("dcca", (4, 4)),
    dcca_case("dcca-three-views", (3, 5, 4), first_rank_rows=0, top_k=2, epsilon=0.01),
    dcca_case("dcca-squared", (4, 3), power=2),
    dcca_case("dcca-unwhitened", (3, 4), whiten=False),
    eckart_young_case("dcca-eckart-young", (3, 3), first_rank_rows=4),
    eckart_young_case("dcca-eckart-young-three-views", (3, 3, 3), first_rank_rows=19),
]
