"""Value change dumps."""
