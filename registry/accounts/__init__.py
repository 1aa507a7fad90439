"""Signing in, and who has which role. allauth does passwords and codes; the rules around them are here."""
