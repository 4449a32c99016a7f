"""Prints each setting with its default, each command's flags, and each API route's parameters."""

import json
import pkgutil
from importlib import import_module

from fastapi import FastAPI
from scrapy.cmdline import ScrapyArgumentParser
from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

import settings
from crawler import commands
from crawler.web.api import router

names = [f"{name}={value}" for name, value in settings.DEFAULTS.items()]
for module in pkgutil.iter_modules(commands.__path__):
    command: ScrapyCommand = import_module(f"crawler.commands.{module.name}").Command()
    command.settings = Settings()
    parser = ScrapyArgumentParser(conflict_handler="resolve")
    command.add_options(parser)
    for action in parser._actions:
        for flag in action.option_strings:
            names += [f"{module.name} {flag} {choice}" for choice in ("", *(action.choices or ()))]
app = FastAPI()
app.include_router(router)
for path, methods in app.openapi()["paths"].items():
    for method, operation in methods.items():
        names += [
            f"{method} {path} {each['name']}" for each in [{"name": ""}, *operation.get("parameters", [])]
        ]
print(json.dumps(names))
