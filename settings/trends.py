"""Trends, Kafka and Spark."""

TRENDS_HOURLY_DAYS = 60  # Days before today whose counts are kept by the hour, as other zones than UTC need.
TRENDS_DAILY_DAYS = 36_500  # The same, by the day. Older posts are in the all-time totals only.
TRENDS_BATCH_SIZE = 20_000  # Items in one transaction of the default counter.

KAFKA_SERVERS = "127.0.0.1:9092"
KAFKA_TOPIC = "shardcrawl.items"
KAFKA_POSTS_SUFFIX = ".posts"  # Added to KAFKA_TOPIC, it names the topic of current posts. Empty means none.
KAFKA_PARTITIONS = 4  # For a topic that does not exist yet.
KAFKA_OPTIONS = ""  # A JSON object of further librdkafka properties, such as those for TLS and SASL.

SPARK_MASTER = ""  # Empty means the master that spark-submit was given, or else local[*].
SPARK_OPTIONS = ""  # A JSON object of further Spark properties.
SPARK_KAFKA_OPTIONS = ""  # A JSON object of further properties for Spark's Kafka client, the Java one.
SPARK_BATCH_SIZE = 100_000  # The most messages in one micro-batch.
SPARK_LEASE_SECONDS = 60  # How long the default counter waits for a Spark job that has gone silent.
SPARK_JARS_DIR = "~/.cache/shardcrawl"
