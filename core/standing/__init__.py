"""Work that starts without a person: schedules, alerts and webhooks."""
