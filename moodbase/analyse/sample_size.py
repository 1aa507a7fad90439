"""`moodbase analyse sample-size`: the sample that a model of a binary outcome needs."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import Any

from predictions.prognosis.sample_size import required_sample

CRITERIA = {
    "shrinkage": "to limit shrinkage",
    "optimism": "to limit optimism in R² to 0.05",
    "overall_risk": "to estimate the overall risk within 0.05",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--parameters", type=int, required=True, help="candidate parameters, without the intercept")
    parser.add_argument("--prevalence", type=float, required=True, help="the share who have the outcome, such as 0.2")
    explained = parser.add_mutually_exclusive_group(required=True)
    explained.add_argument("--cox-snell", type=float, help="the expected Cox-Snell R²")
    explained.add_argument("--nagelkerke", type=float, help="the expected Nagelkerke R²")
    parser.add_argument("--shrinkage", type=float, default=0.9, help="the shrinkage factor to aim for (default 0.9)")


def run(options: Namespace) -> dict[str, Any]:
    return asdict(
        required_sample(
            parameters=options.parameters,
            prevalence=options.prevalence,
            cox_snell=options.cox_snell,
            nagelkerke=options.nagelkerke,
            shrinkage=options.shrinkage,
        )
    )


def describe(result: dict[str, Any]) -> str:
    return "\n".join(
        [
            "At least {n} patients with {events} events ({events_per_parameter:.1f} a parameter).\n".format(**result),
            *(f"{result['criteria'][key]:>8}  {purpose}" for key, purpose in CRITERIA.items()),
            "\nR²: Cox-Snell {cox_snell:.4f} of at most {max_cox_snell:.4f}; Nagelkerke {nagelkerke:.4f}.".format(
                **result
            ),
        ]
    )
