"""The only place for hand-made speed and for private names of torch."""
