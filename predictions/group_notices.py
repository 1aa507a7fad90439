"""What both models' reports say of the groups in which they are miscalibrated."""

from typing import Any

from django.utils.translation import gettext as _

from predictions.labels import GROUP_LABELS
from refits.report import Block, Notice


def group_notices(parameters: dict[str, Any]) -> list[Block]:
    withheld = parameters["withheld"]
    warned = [key for key in parameters["doubtful"] if key not in withheld]
    findings = [
        (_("The model is clearly miscalibrated in these groups, so their charts show no risk: %s."), withheld),
        (_("The model is probably miscalibrated in these groups, so their risks carry a warning: %s."), warned),
    ]
    return [
        Notice(text % "; ".join(str(GROUP_LABELS[key]) for key in keys), "warning") for text, keys in findings if keys
    ]
