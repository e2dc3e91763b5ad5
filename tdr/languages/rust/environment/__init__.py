"""A Rust toolchain, and the crates that a project needs."""
