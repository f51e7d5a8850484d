"""Who drives a thread: a task in this process, or a worker that takes its job from PostgreSQL."""
