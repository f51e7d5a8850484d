"""Views of the log for people: the audit trail, spending and the export."""
