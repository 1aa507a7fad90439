"""Gives each column of a table its target, weighing the columns against each other."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from exchange.exporting.tables import derived_columns
from exchange.files.table import Column
from exchange.importing.columns.headers import bare, match_header, matches_column
from exchange.importing.columns.items import (
    BY_SIDE,
    DERIVED,
    LOOSE,
    NAME,
    NUMBER_WORDS,
    PREFIXED,
    SHORT_FORMS,
    WORDING,
    instrument_named_in,
    match_item_name,
    side_in,
    split_instrument,
)
from exchange.importing.columns.runs import find_runs
from exchange.importing.columns.visits import split_visits
from exchange.importing.mapping import Mapping
from exchange.importing.targets import IGNORE, TARGETS, is_answer, is_total, questions_of
from exchange.importing.words import Words, squashed, words
from registry.instruments import INSTRUMENTS, Instrument

MAPPED = -1
# The lengths of other questionnaires whose items go by the same names.
NAMESAKES = {"phq9": (4, 15)}
_TIME = re.compile("[1-9][0-9]+[.,][0-9]|[1-6][0-9]$")


@dataclass
class Assignment:
    """`key` is the column's name in a mapping. A column with no target is not kept, and `reason` may say why."""

    key: str
    column: Column
    target: str = ""
    visit: str = ""
    rank: int = NAME
    reason: str = ""
    header: Words = ()

    @property
    def is_mapped(self) -> bool:
        return self.rank == MAPPED

    @property
    def instrument(self) -> Instrument | None:
        return TARGETS[self.target].instrument if is_answer(self.target) else None

    @property
    def is_by_side(self) -> bool:
        """Whether it is the right hand's time read as the dominant's, or the left's as the other's."""
        if not self.target.startswith("peg_"):
            return False
        side = side_in(self.header if match_item_name(self.header) else self.header + words(self.column.label[-300:]))
        return bool(side) and self.target.startswith(f"peg_{BY_SIDE[side]}")

    def drop(self, reason: str) -> None:
        self.target, self.visit, self.reason = "", "", reason


def assign(
    columns: list[Column], mapping: Mapping, sheet: str = "", hint: Instrument | None = None
) -> list[Assignment]:
    """`hint` is the instrument that the table is named after, whose items may then be bare numbers."""
    plan = [Assignment(key, column) for key, column in zip(_keys(columns), columns, strict=True)]
    derived = derived_columns([each.key for each in plan])
    renamed = _named_runs(plan, mapping)
    visits = split_visits([renamed.get(each.key) or bare(each.key) for each in plan if each.key not in derived])
    is_long = any(matches_column("item", each.key) for each in plan)
    for each in plan:
        if each.key in derived:
            each.drop("The registry works it out")
            continue
        name = renamed.get(each.key, "")
        stem, each.visit = visits.get(name or bare(each.key), (words(name), ""))
        each.header = stem or words(bare(each.column.name))
        match = match_header(" ".join(stem) if stem else each.column.name, each.column.label)
        if match and match.target == "dominant_hand" and any(map(_TIME.match, each.column.values)):
            match = None
        if each.header and (not match or (match.target == "value" and not is_long)):
            within = instrument_named_in(each.column.group) or hint
            # The heading may say more than the instrument, as "9HPT dominant" does above "Trial 1".
            for heading in (each.column.group[-300:], within.key) if within else ():
                if heading and (found := match_item_name(header := (*words(heading), *each.header))):
                    match, each.header = found, header
                    break
        each.target, each.rank = (match.target, match.rank) if match else ("", NAME)
    _apply_mapping(plan, mapping, sheet)
    for visit in {each.visit for each in plan}:
        together = [each for each in plan if each.visit == visit]
        for instrument in (each for each in INSTRUMENTS.values() if each.kind == "mood"):
            _complete_runs(together, instrument)
            _drop_namesakes(together, instrument)
            _drop_short_form_totals(together, instrument)
        _drop_stray_prefixes(together)
        _drop_borrowed_questions(together)
        _settle_subscale_numbers(together)
        _settle_totals(together)
        _drop_stray_matches(together)
    return plan


def _keys(columns: list[Column]) -> list[str]:
    seen: Counter[str] = Counter()
    keys = []
    for column in columns:
        name = column.name or "(no name)"
        seen[name] += 1
        keys.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return keys


def _named_runs(plan: list[Assignment], mapping: Mapping) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for run in find_runs({each.key: each.column for each in plan}):
        if mapping.get("numbered", run.stem) == run.instrument.key or run.is_abbreviation:
            renamed |= run.renamed
    return renamed


def _apply_mapping(plan: list[Assignment], mapping: Mapping, sheet: str) -> None:
    mapped = {name.strip().casefold(): target for name, target in mapping.under("columns").items()}
    for each in plan:
        target = mapped.get(f"{sheet}!{each.key}".casefold()) or mapped.get(each.key.casefold())
        if target:
            each.target, _, each.visit = target.partition("@")
            each.rank = MAPPED
        if target == IGNORE:
            each.drop("Left out by the mapping")


def _complete_runs(plan: list[Assignment], instrument: Instrument) -> None:
    """Neighbours numbered from the first item to the last are the items, whatever words or language describe each."""
    keys = [item.key for item in questions_of(instrument)]
    for start, first in enumerate(plan):
        run, at = plan[start : start + len(keys)], first.header.index("1") if "1" in first.header else 0
        numbered = [(*first.header[:at], str(number)) for number in range(1, len(keys) + 1)]
        if not at or [each.header[: at + 1] for each in run] != numbered:
            continue
        opening = split_instrument(first.header[:at])
        is_named = opening and opening[0] is instrument and set(opening[1]) <= NUMBER_WORDS
        # The same words after every number, as in phq1_comment, say that these are something else.
        is_described = is_named and len({each.header[at + 1 :] for each in run}) == len(run)
        unsettled = [(each, key) for each, key in zip(run, keys, strict=True) if each.target != key]
        lacks_only_last = [key for _, key in unsettled] == keys[-1:] and not any(e.target == keys[-1] for e in plan)
        is_contradicted = any(each.target in keys and each.rank <= NAME for each, _ in unsettled)
        if (is_described or lacks_only_last) and not is_contradicted:
            for each, key in unsettled:
                if not each.is_mapped:
                    each.target, each.rank = key, max(first.rank, DERIVED) if lacks_only_last else DERIVED


def _drop_namesakes(plan: list[Assignment], instrument: Instrument) -> None:
    """phq1 to phq15 are the PHQ-15, whose ninth item is not about self-harm."""
    openings = ((each, split_instrument(each.header[:1])) for each in plan if each.header[1:2])
    named = [each for each, opening in openings if opening and opening[0] is instrument and each.header[1].isdecimal()]
    numbers = {each.header[1] for each in named}
    for length in NAMESAKES.get(instrument.key, ()):
        if numbers == set(map(str, range(1, length + 1))):
            for each in named:
                if each.target and each.rank > WORDING:
                    each.drop(f"May belong to the {length}-item form, which is another questionnaire")


def _drop_short_form_totals(plan: list[Assignment], instrument: Instrument) -> None:
    """phq2 and phq2_score are item 2 only among other items that are named alike, or that lack one."""
    keys = [item.key for item in questions_of(instrument)]
    short = [keys[int(number) - 1] for number in SHORT_FORMS.get(instrument.key, ())]
    siblings = [each for each in plan if each.target in keys[:-1] and each.target not in short]
    for each in plan:
        name = squashed(each.header).removesuffix("score")
        if each.rank == NAME and name == each.target and name in short:
            has_rival = any(other.target == each.target for other in plan if other is not each)
            if _spelling(each) not in map(_spelling, siblings) and (has_rival or not siblings):
                each.drop("May be the total of a shorter form")


def _drop_stray_prefixes(plan: list[Assignment]) -> None:
    """mood_phq9 is an item when all nine are named so. Alone, last_phq9 or has_phq9 is something else."""
    prefixed = [(each, instrument) for each in plan if each.rank == PREFIXED and (instrument := each.instrument)]
    sizes = Counter((each.header[0], instrument.key) for each, instrument in prefixed)
    for each, instrument in prefixed:
        if 3 * sizes[each.header[0], instrument.key] < 2 * len(questions_of(instrument)):
            each.drop("")


def _drop_borrowed_questions(plan: list[Assignment]) -> None:
    """The GAD-7 is often printed with the PHQ-9's closing question on difficulty, which then is not the PHQ-9's."""
    mood = [(each, instrument) for each in plan if (instrument := each.instrument) and instrument.kind == "mood"]
    for (_, before), (each, instrument) in pairwise(mood):
        questions = {item.key for item in questions_of(instrument)}
        if before is instrument or each.target in questions or is_total(each.target) or each.is_mapped:
            continue
        others = {other.target for other in plan if other is not each}
        if _names_no_instrument(each) and (each.target in others or not others & questions):
            each.drop(f"It follows the {before.label}, so is not the {instrument.label}’s")


def _settle_subscale_numbers(plan: list[Assignment]) -> None:
    """hads_a3 is the third anxiety item, but beside hads_a13 it is item 3 of the printed form."""
    numbered = {}
    for each in plan:
        opening = split_instrument(each.header)
        if each.is_mapped or not opening or not opening[0].licensed or opening[0].kind != "mood":
            continue
        if parts := re.fullmatch(r"([a-z]+?)(?:q|item)?([0-9]{1,2})", squashed(opening[1])):
            for total in opening[0].items:
                if total.role == "total" and total.key.split("_")[-1].startswith(parts[1]):
                    numbered[each.key] = (each, opening[0], opening[0].scales[total.key].items, int(parts[2]))
    # Alone, hads_anxiety5 is the five-item score.
    if all(name in instrument.scales for name, (_, instrument, _, _) in numbered.items()):
        return
    is_printed = any(number > len(items) for _, _, items, number in numbered.values())
    for each, instrument, items, number in numbered.values():
        choices = [item.key for item in questions_of(instrument)] if is_printed else items
        is_known = 1 <= number <= len(choices) and choices[number - 1] in items
        each.target, each.rank = choices[number - 1] if is_known else "", NAME


def _settle_totals(plan: list[Assignment]) -> None:
    """phq9 is the ninth item beside phq8, and the instrument's total alone or beside another ninth item."""
    for each in plan:
        instrument = each.instrument
        if not instrument or each.rank != NAME or squashed(each.header) != instrument.key:
            continue
        total = next((item.key for item in instrument.items if item.role == "total"), None)
        others = [other for other in plan if other is not each and other.instrument is instrument]
        if total is None or total == each.target:
            continue
        # The first two items also stand alone as a short form, and phq2 beside phq9 may be its total.
        telling = {item.key for item in questions_of(instrument)} - {each.target, questions_of(instrument)[1].key}
        siblings = [other for other in others if other.target in telling]
        if _spelling(each) in map(_spelling, siblings):
            continue
        has_total = any(other.target == total for other in others)
        if any(other.target == each.target for other in others) or not (has_total or siblings):
            each.target, each.rank = total, NAME + has_total


def _spelling(each: Assignment) -> str:
    return re.sub("[0-9]+", "#", each.column.name)


def _drop_stray_matches(plan: list[Assignment]) -> None:
    by_instrument = defaultdict(list)
    for each in plan:
        if each.instrument:
            by_instrument[each.instrument.key].append(each)
    for key, found in by_instrument.items():
        instrument = INSTRUMENTS[key]
        questions = [item.key for item in questions_of(instrument)]
        present = {each.target for each in found} & set(questions)
        for each in found:
            if each.is_mapped:
                continue
            if each.rank == LOOSE and 3 * len(present) < 2 * len(questions):
                each.drop(f"Resembles {TARGETS[each.target].label}, but most of that instrument is absent")
            elif instrument.kind == "mood" and not present and each.rank == NAME and _names_no_instrument(each):
                each.drop(f"No item of the {instrument.label} is beside it")
            elif instrument.kind == "mood" and len(each.header) == 1 and is_total(each.target) and _is_binary(each):
                each.drop("It holds only 0 and 1, so may be a diagnosis or a tick")
            elif each.rank == DERIVED and _has_trial_beside(each, found):
                each.drop("It is worked out from the trials")
            elif _is_everyday_word(each) and len(present) < 3 and not _has_other_measures(instrument, by_instrument):
                each.drop(f"Map it if it is a rating on the {instrument.title}")


def _names_no_instrument(each: Assignment) -> bool:
    return not split_instrument(each.header) and not is_total(each.target)


def _is_binary(each: Assignment) -> bool:
    return set(each.column.values) - {""} == {"0", "1"}


def _has_trial_beside(mean: Assignment, found: list[Assignment]) -> bool:
    scales = mean.instrument.scales.values() if mean.instrument else ()
    trials = next((scale.items for scale in scales if scale.method == "mean" and mean.target in scale.items), ())
    return any(each.rank < DERIVED and each.target in trials for each in found)


def _is_everyday_word(each: Assignment) -> bool:
    """A column named pain or mobility may come from any questionnaire, and PEG is a pain scale too."""
    is_ms = each.instrument and each.instrument.kind == "ms"
    return bool(is_ms and (each.header == ("peg",) or not split_instrument(each.header)))


def _has_other_measures(instrument: Instrument, found: dict[str, list[Assignment]]) -> bool:
    return any(key != instrument.key and INSTRUMENTS[key].kind == "ms" for key in found)
