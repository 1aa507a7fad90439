from datetime import timedelta

from django.apps import AppConfig

from jobs.queue import Periodic


class ClinicConfig(AppConfig):
    name = "clinic"
    periodic = [
        Periodic("clinic.worklists.upkeep.work_through_backlog", timedelta(minutes=1)),
        # Birthdays and the ends of periods change what applies to a patient without any new record.
        Periodic("clinic.worklists.upkeep.rebuild", timedelta(days=1)),
        Periodic("clinic.worklists.upkeep.email_those_due", timedelta(hours=1)),
        Periodic("clinic.aggregates.updating.update_aggregates", timedelta(hours=1)),
    ]

    def ready(self) -> None:
        from clinic.worklists import upkeep
        from refits.versions import version_activated
        from registry.schedules import schedules_changed
        from registry.writing.draft import change_published

        change_published.connect(upkeep.on_change_published)
        version_activated.connect(upkeep.on_version_activated)
        schedules_changed.connect(upkeep.on_schedules_changed)

    def verify(self) -> list[str]:
        from clinic.worklists.upkeep import verify

        return verify()
