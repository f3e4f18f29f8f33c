"""igmc around a model that was made elsewhere."""
