"""The networks that detect words, write captions and compare them with images."""
