"""From pictures to graphs of regions with features."""
