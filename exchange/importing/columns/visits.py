"""Finds the visits of a wide layout, where each column's name carries the visit that it belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from exchange.importing.columns.headers import match_name
from exchange.importing.columns.items import split_instrument
from exchange.importing.targets import TARGETS, is_answer, questions_of
from exchange.importing.words import Words, squashed, words

_NUMBERED = re.compile(r"(?:v|visit|vis|t|tp|time|timepoint|w|wave|round|session|mzp)([0-9]+)")
_ELAPSED = re.compile(r"([0-9]*)(m|mo|mths?|months?|w|wks?|weeks?|y|yrs?|years?|days?|fu|followup)([0-9]*)")
_NAMED = {"bl": "baseline", "base": "baseline", "followup": "follow-up", "fu": "follow-up"}
_NAMED |= {name: name for name in ("baseline", "screening", "intake", "pre", "mid", "post", "final", "discharge")}

Split = tuple[Words, str]
# The rest of a name, the visit, the target, and whether the visit is named as visits usually are.
Candidate = tuple[Words, str, str, bool]


def split_visits(names: list[str]) -> dict[str, Split]:
    """For each column that belongs to a visit: the rest of its name, and the visit's."""
    whole = {name: match.target for name in names if (match := match_name(words(name)))}
    twins = _merge_twins(names)
    # Tables that were merged by date hold the same visits, so that their twin columns compete.
    is_one_visit = "date" in whole.values() and not any(target == "date" for _, _, target, _ in twins.values())
    rivals = {name: (split[0], "") for name, split in twins.items() if is_one_visit or split[2] == "site"}
    splits = {name: [twins[name]] if name in twins else list(_splits(words(name))) for name in names}
    splits |= {name: [] for name in rivals}
    held: dict[str, set[str]] = defaultdict(set)
    marked = set()
    for name, candidates in splits.items():
        for _, visit, target, is_marked in candidates:
            held[visit].add(target)
            # walk_t1 is a trial, unless the rest of the file shows t1 to be a visit.
            if is_marked and name not in whole:
                marked.add(visit)
    dated = {visit for visit, targets in held.items() if any(map(_is_visit_date, targets))}
    answered = {visit for visit, targets in held.items() if any(map(is_answer, targets))}
    itemised = {visit for visit in answered if visit.isdigit() and _has_many_questions(held[visit])}
    visits = answered & (dated | marked | itemised)
    if len(visits) == 1 and not visits & dated and any(map(is_answer, whole.values())):
        return rivals
    complete = _complete_instruments(whole, splits, dated)
    # Beside date_2, walk2 is the second trial. Only beside date2 is it the second visit's walk.
    glued = {name for name in names if re.search(r"[^\W\d_][0-9]+$", name)}
    if not any(_is_visit_date(target) and not is_marked for name in glued for _, _, target, is_marked in splits[name]):
        complete |= {
            name for name in glued & whole.keys() if not any(split[3] and split[1] in dated for split in splits[name])
        }
    chosen = dict(rivals)
    for name, candidates in splits.items():
        candidates.sort(key=lambda candidate: not candidate[3])
        found = next(((stem, visit) for stem, visit, _, _ in candidates if visit in visits), None)
        if found and name not in complete:
            chosen[name] = found
    return chosen


def _merge_twins(names: list[str]) -> dict[str, Candidate]:
    """R and pandas mark the columns that two merged tables share: phq1.x and phq1.y, or phq1_x and phq1_y."""
    known = set(names)
    paired = [name for name in names if re.search("[._][xy]$", name) and {f"{name[:-1]}x", f"{name[:-1]}y"} <= known]
    stems = {name: words(name[:-2]) for name in paired}
    return {name: (stem, name[-1], match.target, True) for name, stem in stems.items() if (match := match_name(stem))}


def _splits(header: Words) -> Iterator[Candidate]:
    """Each way to take a visit off either end and leave a name that is known."""
    if (arm := next((at for at, pair in enumerate(pairwise(header)) if _is_arm(*pair)), 0)) and len(header) < 20:
        yield from _event_splits(header[:arm], header[arm + 1], header[arm + 2 :])
        return
    for length in range(1, min(4, len(header)) if len(header) < 12 else 0):
        for stem, marker in ((header[:-length], header[-length:]), (header[length:], header[:length])):
            visit = visit_name(marker)
            if (visit or length == 1) and (match := match_name(stem)):
                yield stem, visit or marker[0], match.target, bool(visit)
    # phq9_v2_1, where the visit stands between the instrument and the item.
    if (opening := split_instrument(header)) and opening[0].kind == "mood":
        rest = opening[1]
        for length in range(1, min(3, len(rest))):
            stem = header[: -len(rest)] + rest[length:]
            if (visit := visit_name(rest[:length])) and (match := match_name(stem)):
                yield stem, visit, match.target, True
    # visit2_date, of which the first word belongs to both.
    if len(header) == 3 and header[1].isdigit() and (match := match_name(header[::2])) and match.target == "date":
        yield header[::2], header[1], match.target, False


def _is_arm(word: str, following: str) -> bool:
    return word == "arm" and following.isdigit()


def _event_splits(before: Words, arm: str, after: Words) -> Iterator[Candidate]:
    """REDCap names an event baseline_arm_1, and reshaping its export puts that before or after each field."""
    cuts = [(after, before)] if after else [(before[:at], before[at:]) for at in range(len(before) - 1, 0, -1)]
    for stem, event in cuts:
        if match := match_name(stem):
            name = visit_name(event)
            visit = (name or " ".join(event)) + ("" if arm == "1" else f" arm {arm}")
            yield stem, visit, match.target, bool(name or after)


def visit_name(marker: Words) -> str | None:
    plain = squashed(marker)
    if numbered := _NUMBERED.fullmatch(plain):
        return numbered[1]
    if (elapsed := _ELAPSED.fullmatch(plain)) and bool(elapsed[1]) != bool(elapsed[3]):
        unit = {"m": "month", "w": "week", "y": "year", "d": "day", "f": "follow-up"}[elapsed[2][0]]
        return f"{unit} {elapsed[1] or elapsed[3]}"
    return _NAMED.get(plain)


def _is_visit_date(target: str) -> bool:
    return target == "date" or (TARGETS[target].instrument is not None and TARGETS[target].part == "date")


def _has_many_questions(targets: set[str]) -> bool:
    """phq9_1, gad7_1 and phq2_1 are first items; only with more beside them is the 1 a visit."""
    return sum(bool((found := TARGETS[target].instrument) and found.kind == "mood") for target in targets) > 5


def _complete_instruments(whole: dict[str, str], splits: dict[str, list[Candidate]], dated: set[str]) -> set[str]:
    """Columns such as phq9_1 to phq9_9, which are items and not nine visits' totals unless each has a date."""
    by_instrument = defaultdict(list)
    for name, target in whole.items():
        opening = split_instrument(words(name))
        if opening and opening[0].kind == "mood" and is_answer(target):
            by_instrument[opening[0].key, re.sub("[0-9]+", "#", name)].append(name)
    kept = set()
    for names in by_instrument.values():
        instrument = TARGETS[whole[names[0]]].instrument
        has_all = instrument and {item.key for item in questions_of(instrument)} <= {whole[name] for name in names}
        if has_all and not all(any(visit in dated for _, visit, _, _ in splits[name]) for name in names):
            kept.update(names)
    return kept
