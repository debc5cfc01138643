"""From `Job`s to stored `Record`s."""
