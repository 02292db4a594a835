"""What a formula is judged against: linear and additive models, the best column, and boosted trees as a ceiling."""
