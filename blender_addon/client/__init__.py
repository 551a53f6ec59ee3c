"""Sets up, starts and talks to the backend. Nothing here imports bpy, and nothing here blocks."""
