"""Model selection that shares kernel values and solutions among candidates and folds."""
