"""The verifier's layers."""

import importlib

from tdr.verify.layer import Layer

# Modules of `layers/`, each with a `LAYER`, in the order of EVIDENCE.
_NAMES = (
    "boundary",
    "suite",
    "report",
    "runners",
    "own_command",
    "new_tests",
    "red_green",
    "holdout",
    "gaming",
    "lint",
    "references",
    "secrets",
    "supply_chain",
    "types",
    "complexity",
    "smoke",
    "order",
    "coverage",
    "mutation",
    "properties",
    "rollback",
)

LAYERS: dict[str, Layer] = {name: importlib.import_module(f"tdr.verify.layers.{name}").LAYER for name in _NAMES}
