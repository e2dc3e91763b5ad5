import re


def show(seconds):
    parts = zip((seconds // 3600, seconds // 60 % 60, seconds % 60), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def parse(text):
    found = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?", text)
    if not text or not found:
        raise ValueError(f"not a duration: {text!r}")
    hours, minutes, seconds = map(int, found.groups("0"))
    return hours * 3600 + minutes * 60 + seconds
