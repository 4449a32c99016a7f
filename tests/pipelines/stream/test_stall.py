from shardcrawl.pipelines.stream import job


def test_a_job_that_stands_still_warns_once_each_time(caplog, monkeypatch):
    monkeypatch.setattr(job, "_STALL_SECONDS", 0)
    stall, warnings = job.Stall(), []
    for offset in (0, 5, 5, 5, 9, 9):
        stall.watch({"0": offset})
        warnings.append(caplog.text.count("free worker"))
    assert warnings == [0, 0, 1, 1, 1, 2]
