"""What other apps must act on. Both are sent inside the transaction that makes the change."""

from django.dispatch import Signal

# With `user`, `by` and `site`: the site at which a role was removed, or None for a registry-wide role or the account.
access_ended = Signal()

# With `patients`. An app that stores anything which can name them deletes it.
patient_erased = Signal()
