from django.urls import path

from clinic.aggregates import views as aggregates
from clinic.chart import views as chart
from clinic.worklists import views as worklists

app_name = "clinic"
urlpatterns = [
    path("", worklists.home, name="home"),
    path("lists/<slug:key>/", worklists.worklist, name="worklist"),
    path("patients/<int:pk>/chart/", chart.chart, name="chart"),
    path("patients/<int:pk>/review/", worklists.review, name="review"),
    path("dashboard/", aggregates.first_dashboard, name="dashboards"),
    path("dashboard/<int:pk>/", aggregates.dashboard, name="dashboard"),
]
