"""Alerts."""

ALERT_MAX_AGE_HOURS = 72  # A post that was published longer than this before it was found raises no alert.
ALERT_TIMEOUT = 10  # Seconds that a webhook has to answer.
