"""The risk gate. `core.risk` judges text. This folder asks the sandbox for the facts, and people for approval."""
