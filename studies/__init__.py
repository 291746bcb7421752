"""Two papers reproduced, and extended, through the public client."""
