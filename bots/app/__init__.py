"""The running service: the wiring of all the parts, `serve`, `worker`, and their logs."""
