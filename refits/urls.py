from django.urls import path

from refits import views

app_name = "refits"
urlpatterns = [
    path("", views.index, name="index"),
    path("runs/<int:pk>/", views.run, name="run"),
    path("runs/<int:pk>/cancel/", views.cancel_run, name="cancel"),
    path("versions/<int:pk>/", views.version, name="version"),
    path("versions/<int:pk>/activate/", views.activate_version, name="activate"),
    path("versions/<int:pk>/withdraw/", views.withdraw_version, name="withdraw"),
    path("versions/<int:pk>/tables/<str:slug>.csv", views.table, name="table"),
    path("versions/<int:pk>.json", views.document, name="document"),
    path("<slug:kind>/", views.model, name="model"),
    path("<slug:kind>/settings/", views.settings, name="settings"),
    path("<slug:kind>/data/", views.data_count, name="data_count"),
]
