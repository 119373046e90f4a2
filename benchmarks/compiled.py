"""Would ``torch.compile`` speed up the engine? Its step beside the same step compiled as one function."""

import time

import torch

from benchmarks.harness import duration, publish, race, ratio
from benchmarks.recipes import BATCH, stack_of
from losswright.networks import Weights, take
from losswright.recipes import BUILT_IN


def whole_step(stack):
    """Forward, the recorded loss, backward and Adam, with nothing in the compiler's way."""
    weights: Weights = {name: weight.clone() for name, weight in stack.weights.items()}
    first, first_bias, last, last_bias = weights.values()
    moments = [(torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights.values()]
    steps, loss_gradients, state = torch.zeros(()), stack._gradients, list(stack.state.values())

    def step(inputs, columns):
        hidden = torch.baddbmm(first_bias, first.mT, inputs.mT).relu()
        outputs = torch.baddbmm(last_bias, last.mT, hidden)
        above = loss_gradients(outputs.mT, hidden.mT, last.mT, *columns, *state)[0][0].mT
        below = (last @ above) * (hidden > 0)
        gradients = inputs.mT @ below.mT, below.sum(2, True), hidden @ above.mT, above.sum(2, True)
        steps.add_(1)
        for weight, gradient, (mean, square) in zip(weights.values(), gradients, moments, strict=True):
            mean.lerp_(gradient, 0.1), square.lerp_(gradient * gradient, 0.001)
            weight.sub_(1e-3 * mean / (1 - 0.9**steps) / ((square / (1 - 0.999**steps)).sqrt() + 1e-8))

    return step


def measure(name, task):
    stack = stack_of(BUILT_IN[name](), task)
    stack.run_epoch()
    rows = torch.randint(len(stack.data.inputs), (len(stack.ids), BATCH))
    batch = take(stack.data.inputs, rows), [take(column, rows) for column in stack.data.columns.values()]
    compiled, start = torch.compile(whole_step(stack), fullgraph=True, dynamic=False), time.perf_counter()
    compiled(*batch)
    compiling = duration([time.perf_counter() - start])
    times = race({"engine": lambda: stack._step(*batch), "compiled": lambda: compiled(*batch)})
    gain = ratio(times, "engine", "compiled")
    return {
        "recipe": name,
        "step": duration(times["engine"]),
        "compiled is faster by": gain,
        "compiling": compiling,
    }


def main():
    torch.set_num_threads(1)
    torch.compiler.config.force_disable_caches = True
    cases = ("ce", "classification"), ("cb3", "classification"), ("label-diversity", "ordinal")
    with torch.no_grad():
        publish("compiled", [measure(*case) for case in cases])


if __name__ == "__main__":
    main()
