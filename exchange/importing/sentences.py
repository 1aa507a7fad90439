"""An import's counts in words, the same on the command line and on the pages."""

from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

ROW_OUTCOMES = {
    "added": gettext_lazy("new"),
    "revised": gettext_lazy("differing from what is stored"),
    "known": gettext_lazy("already stored"),
    "repeated": gettext_lazy("repeating another row"),
    "empty": gettext_lazy("with nothing to import"),
    "left_out": gettext_lazy("left out"),
    "refused": gettext_lazy("faulty"),
}


def row_counts(summary: dict[str, Any]) -> str:
    rows = summary["rows"]
    parts = ", ".join(f"{rows[key]:,} {label}" for key, label in ROW_OUTCOMES.items() if rows[key])
    return ngettext("{count:,} row read: {parts}.", "{count:,} rows read: {parts}.", rows["read"]).format(
        count=rows["read"], parts=parts
    )


def additions(summary: dict[str, Any]) -> str:
    """What the import adds or changes, or "" if that is nothing."""
    patients = sum(site["new_patients"] for site in summary["sites"])
    added, revised = (sum(each[key] for each in summary["instruments"]) for key in ("added", "revised"))
    details, identities = summary["details"], summary["identities"]
    parts = (
        (patients, ngettext("new patient", "new patients", patients)),
        (added, ngettext("response", "responses", added)),
        (revised, ngettext("revised response", "revised responses", revised)),
        (details, ngettext("patient detail", "patient details", details)),
        (identities, ngettext("updated identity", "updated identities", identities)),
    )
    return ", ".join(f"{count:,} {noun}" for count, noun in parts if count)


def closing(summary: dict[str, Any]) -> str:
    if what := additions(summary):
        return _("Stored {what}.").format(what=what)
    return _("Nothing was added: everything in the file is already stored.")


def undone(summary: dict[str, Any]) -> str:
    counts = summary["undone"]
    sentence = _("Records put back as they were: {reverted:,}. Patients removed: {patients_removed:,}.")
    if counts["kept"]:
        sentence += " " + _("Records kept because someone has changed them since: {kept:,}.")
    return sentence.format(**counts)
