"""Run every benchmark, one after another, each in a fresh process."""

import argparse
import subprocess
import sys

ON_MADE_UP_DATA = [
    *("audit_speed", "encoding"),
    "categories",
    *("classification_based", "label_diversity", "plasticity", "plasticity_vocabulary", "covariance", "dcca"),
    *("study", "recipes", "compiled", "scaling", "timings", "reading", "growth", "verdicts", "predicting"),
]
ON_REAL_DATA = [
    *("audit_crowds", "audit_ratings", "audit_errors", "audit_review"),
    *(
        "accuracy",
        "ordinal",
        "annotators",
        "dependent_targets",
        "intervals",
        "plasticity_sources",
        "plasticity_language",
    ),
    "images",
    "ordinal_losses",
    "tables",
    "text",
    "text_encoders",
    "uci",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--data", help="adds the benchmarks on real tables: see docs/reproductions.md")
data = parser.parse_args().data
for name in ON_MADE_UP_DATA + (ON_REAL_DATA if data else []):
    arguments = ["--data", data] if name in ON_REAL_DATA else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
