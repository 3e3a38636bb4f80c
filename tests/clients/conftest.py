"""Tests that drive the `tilery` command from a language client and from a browser.

cargo build && pip install -r tests/clients/requirements.txt && pytest tests/clients
"""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
TILERY = os.environ.get("TILERY", str(ROOT / "target/debug/tilery"))
