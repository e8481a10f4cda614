"""Why a model predicts what it does: which columns matter, in which way, and which rows are alike."""
