"""What `pytest --cutracer` loads."""
