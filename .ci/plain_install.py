"""What an install without the extras does with texts, vectors and pictures. `make test-wheel` runs it."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from PIL import Image


def compare(*arguments: str) -> subprocess.CompletedProcess[str]:
    quick = ["--folds", "2", "--repeats", "1", "--losses", "cb1", "--jobs", "1", "--json"]
    command = [sys.executable, "-m", "losswright", "compare", *arguments, *quick]
    return subprocess.run(command, capture_output=True, text=True)


assert not find_spec("transformers"), "this environment has the extra"

labels = ["good", "bad"] * 20
reviews = [f"After {days} days it is still {label}" for days, label in enumerate(labels)]
vectors = [[days / 7, days % 3 / 2] for days in range(40)]
pd.DataFrame({"review": reviews, "vector": vectors, "label": labels}).to_parquet("reviews.parquet")
for number, label in enumerate(labels):
    Path("photos", label).mkdir(parents=True, exist_ok=True)
    Image.new("L", (8, 8), number).save(f"photos/{label}/{number}.png")

study = compare("reviews.parquet", "--target", "label")
assert study.returncode == 0, study.stderr
features = json.loads(study.stdout)["features"]
assert (features["text"], features["vector"]) == (["review"], ["vector"]), features

for refused in (compare("photos"), compare("reviews.parquet", "--target", "label", "--text-encoder", "a/b")):
    assert refused.returncode == 2 and 'pip install ".[encoders]"' in refused.stderr, refused.stderr
