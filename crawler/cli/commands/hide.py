from shardcrawl.crawler.cli.correcting import CorrectingCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.corrections import Choice, find
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.words import plural


class Command(CorrectingCommand):
    summary = "Leave posts out of export, search and trends, until `unhide`"
    example = "shardcrawl hide --url https://example.org/about --yes"
    verb = "hide"
    applies_to = "current"

    def apply(self, store: Store, config: Config, choice: Choice) -> str:
        count = store.hide(find(store, choice, self.applies_to).post_ids)
        return f"Hid {plural(count, 'post')}. `shardcrawl unhide` undoes it." if count else ""
