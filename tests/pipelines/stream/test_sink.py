"""What the sink does with a batch that fails. It needs no Java."""

from unittest.mock import Mock

import pytest

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.stream.lease import Lease
from shardcrawl.pipelines.stream.sink import Sink


def test_a_batch_that_a_stop_interrupts_is_no_fault(tmp_path):
    config = Config({"DATA_DIR": tmp_path})
    frame = Mock(**{"select.side_effect": InterruptedError})
    with open_store(config) as store:
        sink = Sink(store, config, Lease(config), "topic", "id")
        with pytest.raises(InterruptedError):
            sink.write(frame, 0)
        sink.is_stopping = True
        sink.write(frame, 0)
