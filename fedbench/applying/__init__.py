"""From the benchmark to a user's own questions: `fit`, `predict` and `audit`."""
