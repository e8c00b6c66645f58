"""`orbit hunt`: finds suspects, proves each fault with a test, and repairs it."""
