"""Runs every speed benchmark, each beside its peers.

    pip install ".[pretrained,cluster]" -r benchmarks/requirements.txt
    pip install --no-deps supar==1.1.4
    python benchmarks/run.py DATA [--device cuda] [--only NAME ...]

docs/speed.md says what the folder DATA holds.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    data, device = options.data, ["--device", options.device]
    benchmarks = {
        "commands": [data, *device],
        "graphs": device,
        "decoding": device,
        "vision_speed": [data / "stanford-background/test/images"],
        "segmentation speed": [data / "bsds500/test/images"],
        "segmentation large": [data / "neurons"],
        "caption_speed": [data / "coco-subset/captions_test.json"],
        "language": [data / "wsj-sample/train", data / "wsj-sample/dev", *device],
        "training": [data / "wsj-sample/train"],
        "gpu_counts": [],
    }
    if options.device == "cuda":
        benchmarks["gpu"] = [data / "wsj-sample/train"]
    failed = False
    for name in options.only or benchmarks:
        print(f"\n## {name}\n", flush=True)
        script, *part = name.split()
        command = [Path(__file__).with_name(f"{script}.py"), *part, *benchmarks[name]]
        failed |= subprocess.run([sys.executable, *command]).returncode != 0
    return failed


if __name__ == "__main__":
    sys.exit(main())
