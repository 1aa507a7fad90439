from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.models.changes import ChangeSet
from registry.models.patients import Patient
from registry.models.sites import Site, User


class Action(models.TextChoices):
    DATA_WRITTEN = "data_written", _("Wrote patient data")
    CHART_READ = "chart_read", _("Read a chart")
    RECORD_READ = "record_read", _("Read a record")
    RECORD_DOWNLOADED = "record_downloaded", _("Downloaded a whole record")
    PATIENT_ERASED = "patient_erased", _("Erased an identity")
    ALERT_OPENED = "alert_opened", _("Opened an alert")
    ALERT_ESCALATED = "alert_escalated", _("Escalated an alert")
    ALERT_ACKNOWLEDGED = "alert_acknowledged", _("Acknowledged an alert")
    SCREEN_REVIEWED = "screen_reviewed", _("Reviewed a screen")
    LINK_ISSUED = "link_issued", _("Issued a self-report link")
    LINK_REVOKED = "link_revoked", _("Revoked self-report links")
    EXPORTED = "exported", _("Exported data")
    SIGNED_IN = "signed_in", _("Signed in")
    SIGN_IN_FAILED = "sign_in_failed", _("Failed to sign in")
    SIGNED_OUT = "signed_out", _("Signed out")
    ROLE_GRANTED = "role_granted", _("Granted a role")
    ROLE_SELF_GRANTED = "role_self_granted", _("Granted a role to themselves")
    ROLE_REMOVED = "role_removed", _("Removed a role")
    USER_CHANGED = "user_changed", _("Changed an account")
    SITE_CHANGED = "site_changed", _("Changed a site")
    PROJECT_CHANGED = "project_changed", _("Changed a research project")
    TOKEN_CHANGED = "token_changed", _("Made or revoked a token")
    REFIT_STARTED = "refit_started", _("Started a refit")
    VERSION_ACTIVATED = "version_activated", _("Activated a model version")
    SETTINGS_CHANGED = "settings_changed", _("Changed settings")


class AuditEvent(models.Model):
    """Who did what. It can never be erased, so `detail` holds keys and counts, and nothing that names a patient."""

    append_only = True

    at = models.DateTimeField(default=timezone.now)
    user = models.ForeignKey(User, models.PROTECT, "+", null=True, db_index=False)
    action = models.CharField(max_length=32, choices=Action)
    patient = models.ForeignKey(Patient, models.PROTECT, "+", null=True)
    site = models.ForeignKey(Site, models.PROTECT, "+", null=True, db_index=False)
    change = models.ForeignKey(ChangeSet, models.PROTECT, "+", null=True, db_index=False)
    detail = models.JSONField(default=dict)

    class Meta:
        # Each way of searching the trail reads its newest rows straight from an index.
        indexes = [
            models.Index(fields=[*columns.split("_"), "id"], name=f"audit_by_{columns}")
            for columns in ("site", "user", "action", "site_user", "site_action", "user_action", "change_site")
        ]
