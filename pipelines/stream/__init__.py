"""Rows and posts as Kafka topics, and the Spark job that counts them. Needs the `[stream]` extra."""
