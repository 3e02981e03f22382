"""The K-step: Bregman divergences, k-means on them, and the ladder of partitions."""
