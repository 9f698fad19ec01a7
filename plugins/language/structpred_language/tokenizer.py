from .sentences import directed_quotes as directed_quotes
