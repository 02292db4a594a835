"""The engines that run exports, and their agreement with `score`."""
