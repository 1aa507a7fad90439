from django.urls import path

from exchange.importing.pages import views

app_name = "imports"
urlpatterns = [
    path("", views.index, name="index"),
    path("<int:pk>/", views.detail, name="import"),
    path("<int:pk>/progress/", views.progress, name="progress"),
    path("<int:pk>/faults/", views.faults, name="faults"),
    path("<int:pk>/discard/", views.discard, name="discard"),
    path("<int:pk>/undo/", views.undo, name="undo"),
    path("mappings/<int:pk>/", views.saved_mapping, name="mapping"),
]
