"""Backups that can be taken while serving, and restored onto either database."""
