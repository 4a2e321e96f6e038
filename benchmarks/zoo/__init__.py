"""Real models for the benchmarks: where they come from, their inputs, and how to run them."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"

# These packages report their use unless told not to before they are imported. The benchmarks
# import them only from modules of this package, so this runs first.
os.environ.update(
    ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", HF_HUB_DISABLE_TELEMETRY="1"
)
