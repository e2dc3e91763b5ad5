"""Test environments: what a commit's tests need besides the commit. Each language builds its own part."""
