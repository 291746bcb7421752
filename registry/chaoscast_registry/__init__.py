"""What the service stores."""
