"""One module a layer. `verify/layer.py` says what a layer is, and `verify/registry.py` lists them."""
