"""What each page shows, as typed models that the JSON API serves too."""
