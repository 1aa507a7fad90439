from django.urls import include, path

urlpatterns = [
    path("api/v1/", include("exchange.api.urls")),
    path("", include("exchange.exporting.pages.urls")),
]
