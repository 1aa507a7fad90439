"""Where a version stands, in words, and what an administrator may do about it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from refits.models import Version
from refits.versions import active_version, why_awaiting_approval


@dataclass(frozen=True, slots=True)
class Standing:
    label: str
    tone: str = ""
    reason: str = ""
    # The words on the button that activates it, if it can be.
    action: str = ""
    is_active: bool = False


def standing_of(version: Version) -> Standing:
    active = active_version(version.kind, version.variant)
    if version == active:
        return Standing(_("Active"), "ok", is_active=True)
    if version.is_subset:
        return Standing(_("Report only"), "info", version.why_unusable)
    if version.why_unusable:
        return Standing(_("Cannot be activated"), "danger", version.why_unusable)
    if active is not None and version.number < active.number:
        return Standing(_("Superseded"), action=_("Roll back to this version"))
    if version.activations.exists():
        return Standing(_("Rolled back"), action=_("Activate again"))
    reason = why_awaiting_approval(version) or _("The active version changed while it was being fitted.")
    return Standing(_("Awaiting approval"), "warning", reason, _("Approve and activate"))
