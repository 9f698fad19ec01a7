"""Images, volumes and label maps as people store them."""
