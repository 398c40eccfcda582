"""View encoders, aggregators, models and presets."""
