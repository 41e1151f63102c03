"""Run every benchmark, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

NAMES = [
    "finite",
    "continuous",
    "plain_rules",
    "long_games",
    "continuous_stages",
    "amounts",
    "cyber",
    "enough_types",
    "calibration",
    "crossover",
    "commitment",
    "graphs",
    "features",
    "workers",
    "analysis",
    "waiting",
    "formats",
    "patrol_coverage",
    "patrol_learning",
    "patrol_records",
    "patrol_paganda",
    "patrol_routes",
]

for name in NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
