"""Several sensors on one broker, merged into one picture."""
