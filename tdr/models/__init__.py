"""Calling models: the fallback policy, litellm, agent CLIs and the embedded model."""
