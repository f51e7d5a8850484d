"""Makes pictures and PDFs fit for a model."""
