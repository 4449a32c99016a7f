"""Reads the web app's pages."""

from selectolax.lexbor import LexborHTMLParser


def parse(reply):
    return LexborHTMLParser(reply.text)


def texts(reply, selector):
    return [" ".join(node.text().split()) for node in parse(reply).css(selector)]
