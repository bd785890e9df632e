"""The market as received: books, reference prices and each window's course."""
