from django.urls import include, path

from moodbase.operations import operations

urlpatterns = [
    path("", include("exchange.urls")),
    path("imports/", include("exchange.importing.pages.urls")),
    path("models/", include("refits.urls")),
    path("operations/", operations, name="operations"),
    path("", include("registry.accounts.urls")),
    path("", include("registry.urls")),
    path("", include("clinic.urls")),
]
