"""The operators' logic. Each workflow returns a task for the scheduler."""
