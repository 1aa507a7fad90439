"""The published structures of the HADS, and the figures of Emons, Sijtsma and Pedersen (2012) to set beside ours.

Their figures are from 534 Dutch cardiac patients, and are those that the paper's text gives.
"""

from dataclasses import dataclass

TOPICS = (
    "tension",
    "enjoyment",
    "foreboding",
    "laughter",
    "worry",
    "cheerfulness",
    "relaxation",
    "slowness",
    "nervous stomach",
    "appearance",
    "restlessness",
    "anticipation",
    "panic",
    "leisure",
)
# The literature numbers the anxiety and the depression items apart: Ak is item 2k − 1, and Dk is item 2k.
CODES = {f"hads{number}": f"{'DA'[number % 2]}{(number + 1) // 2}" for number in range(1, 15)}
LABELS = {key: f"{code} {topic}" for (key, code), topic in zip(CODES.items(), TOPICS, strict=True)}


def items(codes: str) -> tuple[str, ...]:
    return tuple(key for key, code in CODES.items() if code in codes.split())


@dataclass(frozen=True)
class Factor:
    name: str
    items: tuple[str, ...]
    paper_h: float | None = None


@dataclass(frozen=True)
class Structure:
    name: str
    factors: tuple[Factor, ...]
    correlated_residuals: tuple[tuple[str, ...], ...] = ()
    paper_fit: str = ""

    @property
    def syntax(self) -> str:
        lines = [f"f{number} =~ {' + '.join(factor.items)}" for number, factor in enumerate(self.factors)]
        return "\n".join(lines + [" ~~ ".join(pair) for pair in self.correlated_residuals])


ANXIETY, DEPRESSION = items("A1 A2 A3 A4 A5 A6 A7"), items("D1 D2 D3 D4 D5 D6 D7")
SHORT_ANXIETY, SHORT_DEPRESSION = items("A1 A2 A3 A5 A7"), items("D1 D2 D3 D4 D6")
RESTLESSNESS = items("A4 A6 D7")

MODELS = (
    Structure("Razavi", (Factor("distress", tuple(CODES), 0.39),), paper_fit="poor"),
    Structure(
        "Zigmond-Snaith",
        (Factor("anxiety", ANXIETY, 0.46), Factor("depression", DEPRESSION, 0.45)),
        paper_fit="approximate",
    ),
    Structure(
        "Dunbar",
        (
            Factor("autonomic anxiety", items("A2 A5 A7"), 0.58),
            Factor("negative affectivity", items("A1 A3 A4 A6"), 0.43),
            Factor("anhedonic depression", items("D1 D2 D3 D4 D5 D6 D7 A4"), 0.43),
        ),
        correlated_residuals=(items("A6 D7"),),
        paper_fit="near the best",
    ),
    Structure(
        "Friedman",
        (
            Factor("psychic anxiety", items("A2 A3 A5 A7"), 0.60),
            Factor("psychomotor agitation", items("A1 A4 A6"), 0.42),
            # The paper's 0.51 is its value for D1 to D6, so it seems to have left D7 out.
            Factor("depression", DEPRESSION, 0.51),
        ),
        paper_fit="near the best",
    ),
    Structure(
        "Caci",
        (
            Factor("anxiety", SHORT_ANXIETY, 0.59),
            Factor("depression", items("D1 D2 D3 D4 D5 D6"), 0.51),
            Factor("restlessness", RESTLESSNESS, 0.40),
        ),
        paper_fit="best",
    ),
)
# These leave items out, so their fit cannot be ranked with that of the five.
CACI_WITHOUT_D5 = Structure(
    "Caci without D5",
    (
        Factor("anxiety", SHORT_ANXIETY, 0.59),
        Factor("depression", SHORT_DEPRESSION, 0.57),
        Factor("restlessness", RESTLESSNESS, 0.40),
    ),
    paper_fit="CFI 0.946, RMSEA 0.065",
)
SHORT_FORM_MODELS = (
    Structure("Ten items as one", (Factor("distress", items("A1 A2 A3 A5 A7 D1 D2 D3 D4 D6"), 0.47),)),
    Structure("Two 5-item scales", CACI_WITHOUT_D5.factors[:2]),
)

# The scales that item selection formed in the paper, by lower bound.
PAPER_SELECTIONS = {
    0.0: [tuple(CODES)],
    0.3: [tuple(key for key, code in CODES.items() if code != "A6")],
    0.4: [SHORT_FORM_MODELS[0].factors[0].items, items("A4 D7")],
    0.5: [SHORT_ANXIETY, SHORT_DEPRESSION],
}
PAPER_RELIABILITY = {"hads_anxiety5": 0.84, "hads_depression6": 0.84, "hads_restlessness": 0.63}
PAPER_FACTOR_SHARES = (0.365, 0.071, 0.035)
# Caci's model: standardised loadings, the correlations of its factors, and H for single items.
PAPER_LOADINGS = {"A5": 0.63, "A2": 0.76, "D5": 0.49, "D4": 0.59, "D2": 0.79, "A6": 0.51, "A4": 0.73}
PAPER_CORRELATIONS = {(0, 1): 0.66, (0, 2): 0.68, (1, 2): 0.62}
PAPER_ITEM_H = {"D5": 0.39}
PAPER_TEN_ITEM_ALPHA = 0.87
PAPER_SHORT_SCALES_CORRELATION = 0.57
