from django.urls import path

from registry.alerts import views as alerts
from registry.entry import record_views, visit_views
from registry.patients import moving_views
from registry.patients import views as patients
from registry.self_report import views as self_report
from registry.sites import views as sites

app_name = "registry"
urlpatterns = [
    path("patients/", patients.patient_list, name="patients"),
    path("patients/search/", patients.find, name="search"),
    path("patients/enrol/", patients.enrol, name="enrol"),
    path("patients/<int:pk>/open/", patients.open_patient, name="open"),
    path("patients/<int:pk>/record/", patients.record, name="patient"),
    path("patients/<int:pk>/identity/", patients.correct_identity, name="identity"),
    path("patients/<int:pk>/visit/", visit_views.visit, name="visit"),
    path("patients/<int:pk>/add/<slug:kind>/", record_views.add_detail, name="add_detail"),
    path("patients/<int:pk>/self-report/", self_report.make_link, name="link"),
    path("patients/<int:pk>/merge/", moving_views.merge, name="merge"),
    path("patients/<int:pk>/merge/<int:duplicate_pk>/undo/", moving_views.unmerge, name="unmerge"),
    path("patients/<int:pk>/transfer/", moving_views.transfer, name="transfer"),
    path("patients/responses/<int:pk>/", record_views.response, name="response"),
    path("patients/details/<int:pk>/", record_views.detail, name="detail"),
    path("session/", visit_views.session, name="session"),
    path("answer/<slug:secret>/", self_report.report, name="report"),
    path("alerts/", alerts.alert_list, name="alerts"),
    path("alerts/<int:pk>/", alerts.alert_page, name="alert"),
    path("site-settings/", sites.first_settings, name="manage"),
    path("site-settings/<int:pk>/", sites.site_settings, name="site_settings"),
    path("site-settings/<int:pk>/schedules/new/", sites.schedule, name="add_schedule"),
    path("site-settings/<int:pk>/schedules/<int:schedule_pk>/", sites.schedule, name="schedule"),
    path("site-settings/<int:pk>/wording/<slug:instrument>/", sites.wording, name="wording"),
]
