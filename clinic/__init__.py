"""Pages that join the other apps: the chart, worklists and site dashboards."""
