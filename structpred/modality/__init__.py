"""What a plugin brings: a kind of data, with its readers, features and formats."""
