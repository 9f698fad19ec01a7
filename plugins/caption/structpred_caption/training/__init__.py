"""Training and fine-tuning the stages."""
