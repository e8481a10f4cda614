"""What is asked of a fitted model: predictions, scores, explanations and a description."""
