"""Views of the log for people: the audit trail, spending, running tasks and the export."""
