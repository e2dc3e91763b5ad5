"""One module a layer. `registry` lists them."""
