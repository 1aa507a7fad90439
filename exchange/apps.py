from datetime import timedelta

from django.apps import AppConfig

from jobs.queue import Periodic


class ExchangeConfig(AppConfig):
    name = "exchange"
    periodic = [
        Periodic("exchange.importing.tidying.tidy_up", timedelta(minutes=2)),
        Periodic("exchange.exporting.snapshots.request_due", timedelta(hours=1)),
        Periodic("exchange.api.idempotency.forget_old_keys", timedelta(days=1)),
    ]

    def ready(self) -> None:
        from exchange.exporting.tokens import revoke_all, revoke_unentitled
        from exchange.importing import tidying  # noqa: F401 (connects its receiver)
        from registry.accounts.signals import access_ended, sign_in_reset

        access_ended.connect(revoke_unentitled)
        sign_in_reset.connect(revoke_all)

    def verify(self) -> list[str]:
        from exchange.exporting.freezing import altered_snapshots

        return altered_snapshots()
