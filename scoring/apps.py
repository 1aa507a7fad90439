from django.apps import AppConfig


class ScoringConfig(AppConfig):
    name = "scoring"
    refit_kinds = {
        "adjustment": "scoring.adjustment.refit.AdjustmentRefit",
        "scales": "scoring.scales.refit.ScalesRefit",
    }

    def verify(self) -> list[str]:
        from scoring.adjustment.declarations import problems

        return problems()
