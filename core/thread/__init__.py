"""A thread's log, the state that follows from it, and the rules that threads share."""
