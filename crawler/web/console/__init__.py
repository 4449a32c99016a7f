"""The pages and routes through which a person runs the job: each module has both for one subject."""
