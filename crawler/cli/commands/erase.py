from shardcrawl.crawler.cli.correcting import CorrectingCommand
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.corrections import Choice, Found, erase
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.words import plural


class Command(CorrectingCommand):
    summary = "Remove posts, or an author, for good"
    example = 'shardcrawl erase --author "Ann Lee" --yes'
    verb = "erase"
    applies_to = "versions"

    def apply(self, store: Store, config: Config, choice: Choice) -> str:
        from shardcrawl.pipelines.trends import lag

        rows = erase(store, config, choice)
        if not rows:
            return ""
        lines = [f"Erased {plural(rows, 'row')}. Backups and earlier exports still hold the text."]
        if lag(store, config).unpublished is not None:
            lines.append("`shardcrawl stream publish` sends the tombstones to Kafka.")
        return "\n".join(lines)

    def preview(self, choice: Choice, found: Found) -> None:
        super().preview(choice, found)
        if choice.author is not None:
            print("A post with other authors too only loses the name.")
        if choice.is_whole_author:
            print("Later crawls and loads will leave this author out.")
        print("This cannot be undone. `shardcrawl hide` can.")
