"""Model files of earlier formats, brought to the present one as they are read."""

from typing import Any

from torch import Tensor

Groups = dict[str, dict[str, Tensor]]
Description = dict[str, Any]

_KINDS = {"classification": "Classes", "ordinal": "Levels", "regression": "Number"}
_STATE = {"readout.shares": "target.priors", "readout.centre": "target.mean", "readout.scale": "target.std"}


def _from_format_1(old: Description, groups: Groups) -> tuple[Description, Groups]:
    new, groups = (_views if old["kind"] == "views" else _predictor)(old, groups)
    return new | {"options": new["options"] | {"network": "mlp"}}, groups


def _predictor(old: Description, groups: Groups) -> tuple[Description, Groups]:
    state = {_STATE.get(name, name): tensor for name, tensor in groups["state"].items()}
    if "readout.sharpness" in state:
        state["target.temperature"] = 1 / state.pop("readout.sharpness")
    target, shape = dict(old["target"]), old["network"]
    target |= {"type": _KINDS[target.pop("task")], "metric_name": old["metric"]}
    if "sizes" in shape:
        network = _mlp(shape["sizes"], shape["activation"])
    else:
        array = {"shape": shape["shape"], "integers": shape["integers"]}
        network = {"type": "Backbone", **array, "outputs": shape["width"]}
    inputs = _table(old) if old["encoder"] else {"type": "ArrayInputs", **array}
    return old | {"inputs": inputs, "network": network, "target": target}, groups | {"state": state}


def _views(old: Description, groups: Groups) -> tuple[Description, Groups]:
    setup, names = old["setup"], [view["name"] for view in old["views"]]
    options, widths, components = setup["options"], setup["widths"], setup["components"]
    towers = [_mlp([width, *options["hidden"], components], options["activation"]) for width in widths]
    parts = [_table(view) for view in old["views"]]
    new = dict.fromkeys(["loss", "built_in"], "deep-cca") | {
        "plain_outputs": True,
        "inputs": {"type": "ViewInputs", "names": names, "parts": parts, "columns": old["columns"]},
        "scalers": [old["scaler"]],
        "network": {"type": "Towers", "towers": towers},
        "target": {
            "type": "Views",
            "name": "views",
            "names": names,
            "widths": widths,
            "components": components,
        },
        "options": options,
    }
    weights = {name: tensor[None] for name, tensor in groups["weights"].items()}
    state = {f"target.projection.{name}": tensor[None] for name, tensor in groups["projection"].items()}
    return new, {"weights": weights, "state": state}


def _table(old: Description) -> Description:
    encoder = old["encoder"] | {"columns": list(map(_column, old["encoder"]["columns"]))}
    return {"type": "TableInputs", "encoder": encoder, "columns": old["columns"]}


def _column(old: Description) -> Description:
    if old["levels"]:
        return {"type": "Categories", "name": old["name"], "levels": old["levels"]}
    return {
        "type": "Numbers",
        "name": old["name"],
        "periods": old["periods"],
        "bounds": old.get("bounds", []),
    }


def _mlp(sizes: list[int], activation: str) -> Description:
    hidden = [{"type": "Dense", "units": units, "activation": activation} for units in sizes[1:-1]]
    return {"type": "MLP", "inputs": sizes[0], "hidden": hidden, "outputs": sizes[-1]}


# The first takes format 1 to format 2, and so on.
MIGRATIONS = (_from_format_1,)
