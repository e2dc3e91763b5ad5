"""The providers that TDR chooses among when no model is set, in order, and their models."""

# By provider: the everyday model and the strongest. Of each, the first name that litellm knows and has not retired.
CHOICES = {
    "anthropic": ("claude-sonnet-5-5 claude-sonnet-5 claude-sonnet-4-6", "claude-opus-5-5 claude-opus-5"),
    "openai": ("gpt-6.2-sol gpt-6-sol gpt-5.4", "gpt-6.2-astra gpt-6-astra gpt-5.5"),
    "gemini": ("gemini-flash-latest", "gemini-pro-latest"),
    "deepseek": ("deepseek-v4-flash deepseek-chat", "deepseek-v4-pro"),
    "xai": ("grok-4.7 grok-4.6", "grok-4.7"),
    "mistral": ("mistral-large-latest", "mistral-large-latest"),
    "openrouter": ("openai/gpt-6.2-sol", "openai/gpt-6.2-astra"),
    "groq": ("openai/gpt-oss-120b", "openai/gpt-oss-120b"),
}
