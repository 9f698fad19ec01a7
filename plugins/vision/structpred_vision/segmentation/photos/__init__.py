"""Photos: superpixels at a reduced size, with their color and texture."""
