"""The JSON that the routes take and give, where the library and the registry have no model for it."""
