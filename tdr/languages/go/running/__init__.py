"""Running `go test`, and reading what it says."""
