from functools import cache
from typing import Any
from zoneinfo import available_timezones

from allauth.account import forms as allauth_forms
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.totp.forms import ActivateTOTPForm
from django import forms
from django.contrib.auth.password_validation import validate_password
from django.utils.translation import gettext_lazy as _

from registry.accounts.staff import RegistryRole
from registry.models import Site
from registry.models.sites import default_time_zone
from registry.permissions import Role

EMAIL_LABEL = _("E-mail address")
PASSWORD_HELP = _("At least 12 characters. A few unrelated words make a good one.")
ROLES_HELP = _(
    "Data entry enrols patients and enters forms. A clinician also sees charts and handles alerts. "
    "A site manager also looks after staff, settings and patients’ rights."
)
WIDE_ROLES_HELP = _(
    "An administrator manages sites, users and models. A researcher exports the data of approved projects. "
    "Neither sees a patient’s record without a role at the site."
)


class PlainLabels(forms.Form):
    """Gives allauth's forms the words of the other pages, and no placeholder that repeats a label."""

    labels = {
        "login": EMAIL_LABEL,
        "email": EMAIL_LABEL,
        "oldpassword": _("Present password"),
        "password1": _("New password"),
        "password2": _("New password, again"),
        "code": _("Code"),
    }
    hints = {"password1": PASSWORD_HELP}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = self.labels.get(name, field.label)
            field.help_text = self.hints.get(name, "")
            field.widget.attrs.pop("placeholder", None)
        next(iter(self.fields.values())).widget.attrs["autofocus"] = not self.is_bound


class SignInForm(PlainLabels, allauth_forms.LoginForm):
    pass


class ForgottenPasswordForm(PlainLabels, allauth_forms.ResetPasswordForm):
    pass


class ResetPasswordForm(PlainLabels, allauth_forms.ResetPasswordKeyForm):
    pass


class ChangePasswordForm(PlainLabels, allauth_forms.ChangePasswordForm):
    pass


class ConfirmPasswordForm(PlainLabels, allauth_forms.ReauthenticateForm):
    pass


class CodeForm(PlainLabels, AuthenticateForm):
    hints = {"code": _("The six digits in your authenticator app, or one of your recovery codes.")}


class FirstCodeForm(PlainLabels, ActivateTOTPForm):
    hints = {"code": _("The six digits that the app now shows.")}


class NewPasswordForm(forms.Form):
    password1 = forms.CharField(
        label=_("Password"),
        strip=False,
        help_text=PASSWORD_HELP,
        validators=[validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    password2 = forms.CharField(
        label=_("Password, again"), strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def clean_password2(self) -> str:
        repeated = self.cleaned_data["password2"]
        if self.cleaned_data.get("password1", repeated) != repeated:
            raise forms.ValidationError(_("The two passwords differ."))
        return str(repeated)


class PersonForm(forms.Form):
    first_name = forms.CharField(label=_("Given name"), max_length=150)
    last_name = forms.CharField(label=_("Family name"), max_length=150)
    email = forms.EmailField(label=EMAIL_LABEL, max_length=150)

    @property
    def person(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in PersonForm.base_fields}


class FirstAdministratorForm(NewPasswordForm, PersonForm):
    pass


def _roles(label: Any, choices: Any, help_text: Any, *, required: bool = False) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label, choices=choices, help_text=help_text, required=required, widget=forms.CheckboxSelectMultiple
    )


class SiteRolesForm(forms.Form):
    roles = _roles(_("Roles"), Role, ROLES_HELP)


class InviteStaffForm(PersonForm):
    roles = _roles(_("Roles"), Role, ROLES_HELP, required=True)


class AccountForm(PersonForm):
    wide_roles = _roles(_("Roles in the whole registry"), RegistryRole, WIDE_ROLES_HELP)


class GrantForm(forms.Form):
    site = forms.ModelChoiceField(Site.objects.all(), label=_("Site"), empty_label=_("Choose a site"))
    role = forms.ChoiceField(label=_("Role"), choices=Role, help_text=ROLES_HELP)


class InviteUserForm(AccountForm):
    site = forms.ModelChoiceField(Site.objects.all(), label=_("Site"), required=False, empty_label=_("No site"))
    roles = _roles(_("Roles at that site"), Role, ROLES_HELP)
    field_order = ["first_name", "last_name", "email", "site", "roles"]

    def clean(self) -> None:
        site, roles = self.cleaned_data.get("site"), self.cleaned_data.get("roles")
        if roles and not site:
            self.add_error("site", _("Choose the site at which they have these roles."))
        elif not roles and (site or not self.cleaned_data.get("wide_roles")):
            self.add_error("roles", _("Choose a role."))


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(available_timezones() - {"localtime", "Factory"})]


class SiteForm(forms.ModelForm):
    time_zone = forms.ChoiceField(
        label=_("Time zone"),
        choices=time_zones,
        initial=default_time_zone,
        help_text=_("It decides what “today” is for visits and due dates."),
    )

    class Meta:
        model = Site
        fields = ["name", "code", "time_zone"]
