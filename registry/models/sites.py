from datetime import date
from zoneinfo import ZoneInfo

from django.conf import settings
from django.contrib.auth.models import AbstractUser
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from registry.permissions import Permission, Role, roles_granting


class User(AbstractUser):
    """Administrators and researchers are registry-wide; neither sees a patient without a role at the site."""

    is_administrator = models.BooleanField(_("administrator"), default=False)
    is_researcher = models.BooleanField(_("researcher"), default=False)

    def __str__(self) -> str:
        return self.get_full_name() or self.username

    def can(self, permission: Permission, site: "Site | int") -> bool:
        return self.memberships.granting(permission).filter(site=site).exists()


def default_time_zone() -> str:
    return settings.TIME_ZONE


class SiteQuerySet(models.QuerySet["Site"]):
    def open_to(self, user: User, permission: Permission = Permission.ENTER_DATA) -> "SiteQuerySet":
        return self.filter(pk__in=user.memberships.granting(permission).values("site"))


class Site(models.Model):
    code = models.CharField(
        _("code"),
        max_length=32,
        validators=[RegexValidator(r"^\w[\w .-]*\Z", _("Use letters, digits, spaces, full stops and hyphens."))],
        help_text=_("Files and the API name the site by this, in any letter case."),
    )
    name = models.CharField(_("name"), max_length=120)
    time_zone = models.CharField(_("time zone"), max_length=64, default=default_time_zone)
    duty_clinician = models.ForeignKey(User, models.SET_NULL, "+", null=True, blank=True)
    deputy = models.ForeignKey(User, models.SET_NULL, "+", null=True, blank=True)
    alert_deadline_hours = models.PositiveSmallIntegerField(
        _("hours to acknowledge an alert"),
        default=4,
        validators=[MinValueValidator(1), MaxValueValidator(72)],
        help_text=_("After this, the deputy and the site’s managers are told too."),
    )
    crisis_advice = models.TextField(
        _("crisis advice"),
        blank=True,
        max_length=2000,
        help_text=_("Whom a patient should call, day and night. It is on every self-report page."),
    )
    answers_read = models.CharField(
        _("when answers are read"),
        blank=True,
        max_length=300,
        help_text=_("For example: We read answers on weekdays from 9 to 5."),
    )
    uses_short_forms = models.BooleanField(
        _("give the 10-item HADS"), default=False, help_text=_("It yields the 5-item scores, and no 7-item score.")
    )

    objects = SiteQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                Upper("code"), name="one_site_per_code", violation_error_message=_("Another site has this code.")
            )
        ]

    def __str__(self) -> str:
        return self.name

    def today(self) -> date:
        return timezone.localdate(timezone=ZoneInfo(self.time_zone))

    def staff(self, permission: Permission) -> models.QuerySet[User]:
        return User.objects.filter(pk__in=self.memberships.granting(permission).values("user"))


class MembershipQuerySet(models.QuerySet["Membership"]):
    def granting(self, permission: Permission) -> "MembershipQuerySet":
        return self.filter(role__in=roles_granting(permission), user__is_active=True)


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, "memberships")
    site = models.ForeignKey(Site, models.CASCADE, "memberships")
    role = models.CharField(_("role"), max_length=16, choices=Role)

    objects = MembershipQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "site", "role"], name="one_membership_per_role")]


class Wording(models.Model):
    """A licensed site's own text for an instrument.

    `items` maps an item's key to `{"text": …, "options": [[score, label], …]}`, the options in their printed order.
    """

    site = models.ForeignKey(Site, models.CASCADE, "wordings")
    instrument = models.CharField(max_length=32)
    instructions = models.TextField(blank=True)
    items = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "instrument"], name="one_wording_per_site")]
