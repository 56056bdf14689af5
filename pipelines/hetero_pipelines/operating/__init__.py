"""What both services offer a platform: probes and metrics, reloading, and warnings of expiry."""
