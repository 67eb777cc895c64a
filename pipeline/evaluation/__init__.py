"""Scores and pictures of a model: now and then while it trains, and once it is finished."""
