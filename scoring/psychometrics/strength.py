"""Mokken's labels for a scale's H. They are apart from the engine, which report pages must not wait for."""

WEAK, MEDIUM, STRONG = 0.3, 0.4, 0.5


def strength(h: float) -> str:
    return "strong" if h >= STRONG else "medium" if h >= MEDIUM else "weak" if h >= WEAK else "unscalable"
