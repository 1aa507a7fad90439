from django.urls import path

from registry.alerts import views as alerts

app_name = "registry"
urlpatterns = [
    path("alerts/", alerts.alert_list, name="alerts"),
    path("alerts/<int:pk>/", alerts.alert_page, name="alert"),
]
