# Kafka and Spark. These targets need Java 17 and Maven; nothing else does.

.PHONY: stream-jars kafka

stream-jars: $(VENV)/.stream ## Fetch the Kafka broker and Spark's Kafka connector
	$(PYTHON) -m shardcrawl.devtools.kafka --fetch

kafka: stream-jars ## Fetch both, and run a broker on 127.0.0.1:9092 until Ctrl-C
	$(PYTHON) -m shardcrawl.devtools.kafka
