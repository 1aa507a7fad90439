from django.db import models


class KeyDigest(models.Model):
    """Which keys this database was used with. Under others, pseudonyms would change and two-factor sign-in fail."""

    digest = models.CharField(max_length=64)
