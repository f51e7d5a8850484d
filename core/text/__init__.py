"""Prepares text for people and for the model: masking, cutting, splitting and removing escape sequences."""
