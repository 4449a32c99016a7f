from shardcrawl.crawler.cli.correcting import CorrectingCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.corrections import Choice, find
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.words import plural


class Command(CorrectingCommand):
    summary = "Show hidden posts again"
    example = "shardcrawl unhide --host example.org --yes"
    verb = "unhide"
    applies_to = "hidden"

    def apply(self, store: Store, config: Config, choice: Choice) -> str:
        count = store.unhide(find(store, choice, self.applies_to).post_ids)
        return f"{plural(count, 'post')} shown again." if count else ""
