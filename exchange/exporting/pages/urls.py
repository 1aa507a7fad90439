from django.urls import path

from exchange.exporting.pages import projects, tokens

app_name = "research"

urlpatterns = [
    path("research/", projects.project_list, name="projects"),
    path("research/new/", projects.edit, name="new_project"),
    path("research/<int:pk>/", projects.project, name="project"),
    path("research/<int:pk>/edit/", projects.edit, name="edit_project"),
    path("research/<int:pk>/download/", projects.download, name="download"),
    path("research/<int:pk>/codebook/", projects.codebook, name="codebook"),
    path("research/<int:pk>/snapshots/", projects.snapshots, name="snapshots"),
    path("research/snapshots/<int:pk>/delete/", projects.remove_snapshot, name="delete_snapshot"),
    path("tokens/", tokens.token_list, name="tokens"),
    path("tokens/<int:pk>/revoke/", tokens.revoke, name="revoke_token"),
]
