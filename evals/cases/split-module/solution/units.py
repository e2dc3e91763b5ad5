from length import to_metres
from temperature import to_celsius

__all__ = ["to_celsius", "to_metres"]
