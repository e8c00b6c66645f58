"""Getting a model: the catalogue, downloads and conversion."""
