"""The administrator's pages for accounts."""

from django.contrib import messages
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST, require_safe

from jobs.outbox import can_deliver
from registry.access import requires, user_of
from registry.accounts import invitations, staff
from registry.accounts.forms import AccountForm, GrantForm, InviteUserForm
from registry.accounts.views.forms import form_page, refusals_shown
from registry.accounts.views.presenting import announce_invitation, page_of, with_status
from registry.forms import posted
from registry.models import Membership, User


@requires("administer")
@require_safe
def user_list(request: HttpRequest) -> HttpResponse:
    memberships = Membership.objects.select_related("site").order_by("site__name", "role")
    users = with_status(User.objects.all()).prefetch_related(Prefetch("memberships", memberships))
    search = request.GET.get("q", "").replace("\0", "")[:150]
    for word in search.split():
        users = users.filter(Q(first_name__icontains=word) | Q(last_name__icontains=word) | Q(email__icontains=word))
    return render(request, "registry/accounts/users.html", {"page": page_of(request, users), "search": search})


@requires("administer")
@form_page
def invite(request: HttpRequest) -> HttpResponse:
    form = InviteUserForm(posted(request))
    if form.is_valid():
        with refusals_shown(form):
            invited = staff.invite(**form.cleaned_data, by=user_of(request))
            announce_invitation(request, invited)
            return redirect("accounts:user", invited.pk)
    return render(request, "registry/accounts/invite.html", {"form": form})


@requires("administer")
@form_page
def user_page(request: HttpRequest, pk: int) -> HttpResponse:
    account, by = get_object_or_404(with_status(User.objects.all()), pk=pk), user_of(request)
    initial = {name: getattr(account, name) for name in ("first_name", "last_name", "email")}
    form = AccountForm(posted(request), initial=initial | {"wide_roles": staff.registry_roles(account)})
    if form.is_valid():
        with refusals_shown(form):
            edited = User.objects.get(pk=pk)
            staff.rename(edited, **form.person, by=by)
            staff.set_registry_roles(edited, form.cleaned_data["wide_roles"], by=by)
            messages.success(request, _("Saved."))
            return redirect("accounts:profile") if edited == by else redirect("accounts:user", pk)
    context = {
        "account": account,
        "form": form,
        "grant_form": GrantForm(auto_id="grant_%s"),
        "memberships": account.memberships.select_related("site").order_by("site__name", "role"),
        "offers_link": _offers_link(account),
    }
    return render(request, "registry/accounts/user.html", context)


@requires("administer")
@require_POST
def show_link(request: HttpRequest, pk: int) -> HttpResponse:
    """With no mail server, an administrator hands the link over. They could act as its owner, so it is audited."""
    account = get_object_or_404(User, pk=pk)
    if not _offers_link(account):
        return redirect("accounts:user", pk)
    staff.record_at_their_sites(account, "invitation link shown", by=user_of(request))
    context = {"account": account, "link": invitations.link_for(account), "days": invitations.LIFETIME.days}
    return render(request, "registry/accounts/link.html", context)


@requires("administer")
@require_POST
def grant(request: HttpRequest, pk: int) -> HttpResponse:
    account, form = get_object_or_404(User, pk=pk), GrantForm(request.POST)
    if form.is_valid():
        site = form.cleaned_data["site"]
        with refusals_shown(request):
            held = account.memberships.filter(site=site).values_list("role", flat=True)
            staff.set_site_roles(account, site, {*held, form.cleaned_data["role"]}, by=user_of(request))
            messages.success(request, _("The role is granted."))
    else:
        messages.error(request, _("Choose a site and a role."))
    return redirect("accounts:start") if "starting" in request.POST else redirect("accounts:user", pk)


@requires("administer")
@form_page
def reset(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    if request.method != "POST":
        return render(request, "registry/accounts/reset.html", {"account": account})
    with refusals_shown(request):
        staff.reset_sign_in(account, by=user_of(request))
        announce_invitation(request, account)
    return redirect("accounts:user", pk)


@requires("administer")
@form_page
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(User, pk=pk)
    if request.method != "POST":
        return render(request, "registry/accounts/remove.html", {"account": account})
    with refusals_shown(request):
        staff.remove(account, by=user_of(request))
        messages.success(request, _("{name} no longer has any access.").format(name=account))
    return redirect("accounts:user", pk)


def _offers_link(account: User) -> bool:
    return account.is_active and not account.has_usable_password() and not can_deliver()
