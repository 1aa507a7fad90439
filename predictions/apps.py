from datetime import timedelta

from django.apps import AppConfig

from jobs.queue import Periodic


class PredictionsConfig(AppConfig):
    name = "predictions"
    refit_kinds = {
        "relapse": "predictions.relapse.refit.RelapseRefit",
        "trajectory": "predictions.trajectory.refit.TrajectoryRefit",
    }
    periodic = [Periodic("predictions.monitoring.checking.check_active_versions", timedelta(days=1))]
