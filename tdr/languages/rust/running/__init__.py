"""Running `cargo test`, and reading what it says."""
