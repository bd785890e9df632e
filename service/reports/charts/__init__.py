"""Charts as small data, and their drawing as inline SVG."""
