from datetime import timedelta

from django.apps import AppConfig
from django.core.signals import request_finished
from django.db.models.signals import post_migrate, post_save, pre_migrate

from jobs.queue import URGENT, Periodic


class RegistryConfig(AppConfig):
    name = "registry"
    periodic = [
        Periodic("registry.alerts.notices.notify_all", timedelta(minutes=1), queue=URGENT),
        Periodic("registry.writing.undoing.sweep", timedelta(days=1)),
        Periodic("registry.rights.scrubbing.scrub", timedelta(minutes=15)),
        Periodic("registry.accounts.sessions.delete_expired", timedelta(hours=6)),
    ]

    def ready(self) -> None:
        from registry import access, guards, schedules, sql  # noqa: F401  (sql registers a lookup)
        from registry.accounts import receivers  # noqa: F401

        request_finished.connect(access.forget_time_zone)
        pre_migrate.connect(guards.before_migrations, sender=self)
        post_migrate.connect(guards.after_migrations, sender=self)
        post_save.connect(schedules.add_default_schedules, sender=self.get_model("Site"))

    def verify(self) -> list[str]:
        from registry.guards import missing_guards

        return [f"The append-only trigger {name} is missing; `moodbase init` restores it." for name in missing_guards()]
