"""Numbers and lists as people read them."""

from collections.abc import Iterable
from math import floor, log10


def duration(seconds: float) -> str:
    """Two units at most: 80 ms, 3.2 s, 4 min 10 s, 2 d 3 h."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    for large, small, size, per_large in (("min", "s", 1, 60), ("h", "min", 60, 60)):
        many, few = divmod(round(seconds / size), per_large)
        if many < (60 if large == "min" else 48):
            return f"{many} {large} {few} {small}" if few else f"{many} {large}"
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days} d {hours} h" if hours else f"{days} d"


def figure(value: float) -> str:
    """Three significant digits, or the whole number if it has more."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def dollars(usd: float) -> str:
    """To the cent, or to two significant digits if that is finer."""
    return f"${usd:,.{max(2, 1 - floor(log10(usd)))}f}" if usd > 0 else "$0"


def percent(part: float, whole: float) -> str:
    """Never rounds some to none, or most to all."""
    share = 100 * part / whole
    if 0 < share < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < share < 100 else f"{share:.1f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def listed(names: Iterable[str]) -> str:
    """A, B and C; or the first few, and how many more."""
    *first, last = dict.fromkeys(names)
    if len(first) > 3:
        first, last = first[:3], f"{len(first) - 2} more"
    return f"{', '.join(first)} and {last}" if first else last
