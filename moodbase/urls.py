from django.urls import include, path

from moodbase.operations import operations

urlpatterns = [
    path("models/", include("refits.urls")),
    path("operations/", operations, name="operations"),
    path("accounts/", include("allauth.urls")),
    path("", include("registry.urls")),
]
