from datetime import timedelta

from django.apps import AppConfig

from jobs.queue import Periodic


class ExchangeConfig(AppConfig):
    name = "exchange"
    periodic = [
        Periodic("exchange.importing.tidying.tidy_up", timedelta(minutes=10)),
    ]

    def ready(self) -> None:
        from exchange.importing import tidying  # noqa: F401 (connects its receiver)
