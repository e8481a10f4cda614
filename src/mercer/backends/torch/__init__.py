"""The back end for GPUs, over PyTorch. Nothing else in Mercer imports PyTorch."""
