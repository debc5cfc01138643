"""From a command or a suite to `Job`s."""
