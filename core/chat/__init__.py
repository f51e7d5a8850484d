"""Chat as the core sees it, on any platform: `inbound` logs what people send, and `outbound` posts the log."""
