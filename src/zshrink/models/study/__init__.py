"""Single studies, sampled with Stan."""
