"""Durable background work: leases, progress and the e-mail outbox."""
