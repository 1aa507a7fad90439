"""What other apps must act on. Each is sent inside the transaction that makes the change."""

from django.dispatch import Signal

# With `user`, `by` and `site`: the site at which a role was removed, or None for a registry-wide role or the account.
access_ended = Signal()

# With `user` and `by`. Whoever held the old credentials may have made others with them.
sign_in_reset = Signal()

# With `patients`. An app that stores anything which can name them deletes it.
patient_erased = Signal()
