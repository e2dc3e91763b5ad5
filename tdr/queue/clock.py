"""Cron expressions, time zones and working hours. Times are Unix seconds, passed in.

An idle tick with the default settings needs neither cron nor zones, so their libraries are imported on use.
"""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo

from tdr.errors import InputError
from tdr.settings import Settings
from tdr.text import one_line

SLACK_SECONDS = 60  # a stored time further ahead than this was read from a clock that has since been put back

_DAY_MINUTES = 24 * 60
_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SPAN = re.compile(r"\s*(\d\d?)(?:[:：](\d\d))?\s*[-–—~]\s*(\d\d?)(?:[:：](\d\d))?\s*")


def check(settings: Settings, source: str) -> None:
    """Refuse a heartbeat, time zone or hours that cannot be used."""
    if settings.heartbeat != Settings.heartbeat:
        check_cron(settings.heartbeat, f'{source}: "heartbeat"')
    if settings.timezone:
        zone(settings, source)
    _spans(settings.hours or "", source)


def zone(settings: Settings, source: str = "config/tdr.json") -> tzinfo:
    from zoneinfo import ZoneInfo

    if not settings.timezone:
        from tzlocal import get_localzone

        return get_localzone()
    try:
        return ZoneInfo(settings.timezone.strip())
    except (KeyError, ValueError, OSError):
        name = one_line(settings.timezone)
        raise InputError(
            f'{source}: "timezone" is wrong: "{name}" is unknown. Use a name like "Asia/Taipei".'
        ) from None


def _times(cron: str, start: datetime) -> Iterator[datetime]:
    from cronsim import CronSim

    return CronSim(_NAMED.get(cron.strip().lower(), cron), start)


def check_cron(cron: str, where: str) -> None:
    from cronsim import CronSimError

    try:
        next(_times(cron, datetime.now()))
    except (CronSimError, StopIteration, ValueError) as error:
        cause = f'"{one_line(cron)}" is no cron expression ({error or "it never falls due"})'
        raise InputError(f'{where} is wrong: {cause}. Write five fields, such as "0 3 * * 1-5".') from None


def next_due(cron: str, after: float, where: tzinfo) -> float:
    """In the hour that autumn repeats, a time on the clock may come round again; it is due only once."""
    for moment in _times(cron, datetime.fromtimestamp(after, where)):
        if moment.timestamp() > after:
            return moment.timestamp()
    return float("inf")


def day_of(now: float, where: tzinfo) -> tuple[str, float]:
    """The date, and when it ends."""
    day = datetime.fromtimestamp(now, where).date()
    midnight = datetime.combine(day + timedelta(days=1), datetime.min.time(), where)
    return day.isoformat(), midnight.timestamp()


def within_hours(settings: Settings, now: float) -> bool:
    if not settings.hours:
        return True
    local = datetime.fromtimestamp(now, zone(settings))
    minute = local.hour * 60 + local.minute
    for start, end in _spans(settings.hours):
        length = (end - start) % _DAY_MINUTES or _DAY_MINUTES
        if (minute - start) % _DAY_MINUTES < length:
            return True
    return False


def _spans(hours: str, source: str = "config/tdr.json") -> list[tuple[int, int]]:
    """Each one's start and end, in minutes after midnight."""
    return [_span(text, source) for text in hours.split(",") if text]


def _span(text: str, source: str) -> tuple[int, int]:
    found = _SPAN.fullmatch(text)
    if found:
        start_hour, start_minute, end_hour, end_minute = map(int, found.groups("0"))
        if max(start_hour, end_hour) <= 24 and max(start_minute, end_minute) <= 59:
            return start_hour * 60 + start_minute, end_hour * 60 + end_minute
    raise InputError(f'{source}: "hours" is wrong: "{one_line(text)}". Write it like "22:00-06:00".')
