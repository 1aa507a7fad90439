from django.db import models


class CalibrationCheck(models.Model):
    """How a version fares on outcomes that became known after it was fitted. It holds no patient's data."""

    version = models.OneToOneField("refits.Version", on_delete=models.CASCADE, related_name="+")
    checked_on = models.DateField()
    results = models.JSONField()
    # The sites and conditions that administrators have been told about, so that each drift is e-mailed once.
    reported = models.JSONField(default=list)
