"""A site manager's settings: alerts, self-report, schedules and licensed wording."""
