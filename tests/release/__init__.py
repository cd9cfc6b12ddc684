"""What each release made public, and the test that it all still holds."""
