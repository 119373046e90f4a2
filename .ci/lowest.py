"""Print each dependency pinned to the lowest version that pyproject.toml allows. The Makefile pins torch."""

import tomllib
from pathlib import Path

for dependency in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    name, lowest = dependency.split(">=")
    if name != "torch":
        print(f"{name}=={lowest}")
