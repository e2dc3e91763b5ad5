from tdr.languages.javascript.modules.imports import packages

__all__ = ["packages"]
