"""Reports: the verdict, its checks and its charts, as JSON, as a page and in the terminal."""
