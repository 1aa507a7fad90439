"""allauth's pages are mounted one by one, so that sign-up, sign-in by code and changing one's address do not exist."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import include, path, re_path
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView

from registry.accounts.views import entrance, sites, trail, users
from registry.rights import views as rights

sign_in = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("confirm/", account.reauthenticate, name="account_reauthenticate"),
    path("password/", account.password_change, name="account_change_password"),
    path("password/reset/", account.password_reset, name="account_reset_password"),
    path("password/reset/sent/", account.password_reset_done, name="account_reset_password_done"),
    path("password/reset/done/", account.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        account.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("2fa/", require_safe(RedirectView.as_view(pattern_name="accounts:profile")), name="mfa_index"),
    path("2fa/code/", mfa.authenticate, name="mfa_authenticate"),
    path("2fa/set-up/", totp.activate_totp, name="mfa_activate_totp"),
    path("2fa/replace/", totp.deactivate_totp, name="mfa_deactivate_totp"),
    path("2fa/recovery-codes/", codes.view_recovery_codes, name="mfa_view_recovery_codes"),
    path("2fa/recovery-codes/new/", codes.generate_recovery_codes, name="mfa_generate_recovery_codes"),
]

pages = [
    path("setup/<str:token>/", entrance.setup, name="setup"),
    path("accounts/", entrance.profile, name="profile"),
    path("accounts/invitation/<str:token>/", entrance.invitation, name="invitation"),
    path("start/", sites.start, name="start"),
    path("sites/", sites.site_list, name="sites"),
    path("sites/new/", sites.site_form, name="new_site"),
    path("sites/<int:pk>/edit/", sites.site_form, name="edit_site"),
    path("staff/", sites.own_staff, name="staff"),
    path("staff/<int:pk>/", sites.site_staff, name="site_staff"),
    path("staff/<int:pk>/<int:user_pk>/", sites.member, name="member"),
    path("staff/<int:pk>/<int:user_pk>/invite/", sites.invite_again, name="invite_again"),
    path("users/", users.user_list, name="users"),
    path("users/invite/", users.invite, name="invite"),
    path("users/<int:pk>/", users.user_page, name="user"),
    path("users/<int:pk>/link/", users.show_link, name="show_link"),
    path("users/<int:pk>/grant/", users.grant, name="grant"),
    path("users/<int:pk>/reset/", users.reset, name="reset_user"),
    path("users/<int:pk>/remove/", users.remove, name="remove_user"),
    path("audit/", trail.trail_page, name="audit"),
    path("audit/download/", trail.download, name="audit_download"),
    path("patients/<int:pk>/rights/", rights.rights_page, name="rights"),
    path("patients/<int:pk>/rights/download/", rights.download, name="record_download"),
    path("patients/<int:pk>/rights/erase/", rights.erase, name="erase"),
]

urlpatterns = [path("accounts/", include(sign_in)), path("", include((pages, "accounts")))]
