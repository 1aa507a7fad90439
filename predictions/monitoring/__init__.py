"""Keeps scoring each active relapse model on the outcomes that became known after it was fitted."""
