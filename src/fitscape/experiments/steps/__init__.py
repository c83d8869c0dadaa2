"""The whole analysis of a selection experiment: scale, trends and mechanisms."""
