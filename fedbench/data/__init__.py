"""The pooled graph, and all that is drawn from it before training: a `Scenario`."""
