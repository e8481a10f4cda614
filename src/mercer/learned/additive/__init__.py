"""The additive part of a learned model: a trend and a curve for each number, and an effect for each level."""
