"""Safety alerts: opened with the answer that causes them, and closed only by a clinician."""
