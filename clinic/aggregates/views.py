from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from clinic.aggregates.dashboard import Dashboard
from clinic.models import Aggregate
from clinic.worklists.upkeep import catch_up
from jobs.queue import enqueue
from registry.access import requires, site_or_404, user_of
from registry.models import Site
from registry.permissions import Permission


@require_safe
@requires(Permission.MANAGE_SITE)
def first_dashboard(request: HttpRequest) -> HttpResponse:
    return redirect("clinic:dashboard", Site.objects.open_to(user_of(request), Permission.MANAGE_SITE)[0].pk)


@require_http_methods(["GET", "HEAD", "POST"])
def dashboard(request: HttpRequest, pk: int) -> HttpResponse:
    site, user = site_or_404(request, pk, Permission.MANAGE_SITE), user_of(request)
    if request.method == "POST":
        enqueue("clinic.aggregates.updating.update_aggregates", key="aggregates")
        messages.info(request, _("The figures are being worked out. Reload in a moment."))
        return redirect("clinic:dashboard", pk)
    catch_up([pk])
    # Any role at a site lets its holder count that site's patients, and so subtract them from the pooled figure.
    own_sites = set(user.memberships.values_list("site", flat=True))
    context = {
        "site": site,
        "sites": Site.objects.open_to(user, Permission.MANAGE_SITE),
        "figures": Dashboard(site, own_sites, Aggregate.objects.filter(key="sites").first()),
    }
    return render(request, "clinic/dashboard.html", context)
