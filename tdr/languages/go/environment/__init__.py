"""What Go's tests need: a toolchain, the modules and a build cache."""
