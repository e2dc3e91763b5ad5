"""One module a layer. `context` says what each gets and returns; `gauntlet.LAYERS` lists them."""
