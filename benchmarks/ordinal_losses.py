"""The ordinal losses on the default network, with the tables and splits of ``ordinal``."""

import pandas as pd

import losswright
from benchmarks.harness import publish
from benchmarks.ordinal import DEVELOPED_ON, MOST_ROWS, SPLITS, UNSEEN
from benchmarks.quality import data_folder, means

LOSSES = ["label-diversity", "ce", "corn", "mse"]


def main():
    data, rows = data_folder(__doc__), []
    for name in DEVELOPED_ON + UNSEEN:
        frame = losswright.read_table(data / "ordinal" / name)
        frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
        options = {"task": "ordinal", "losses": LOSSES, "references": False, "jobs": 1}
        study = losswright.compare(frame, frame.columns[-1], **options, **SPLITS)
        own = pd.DataFrame(study.summary["results"]).set_index("loss").loc["label-diversity"]
        rows.append(
            {"MAE": name.split(".")[0], **means(study)[LOSSES].map("{:.3f}".format)}
            | {"recommended loss": study.summary["recommended"]}
            | {"label-diversity - ce, 95% interval": "{diff_low:+.3f} to {diff_high:+.3f}".format(**own)}
        )
    publish("ordinal_losses", rows, arguments="--data FOLDER")


if __name__ == "__main__":
    main()
