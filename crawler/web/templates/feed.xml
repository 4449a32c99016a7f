<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ base }}{{ own_path }}</id>
  <title>{{ title }}</title>
  <updated>{{ iso(updated) }}</updated>
  <link rel="self" href="{{ base }}{{ own_path }}"/>
  <link rel="alternate" type="text/html" href="{{ base }}{{ page_path }}"/>
  {% for item, published in entries %}
  <entry>
    <id>urn:shardcrawl:post:{{ item.post_id }}</id>
    <title>{{ item.title }}</title>
    <link rel="alternate" href="{{ item.url if item.url is web_link else base ~ '/items/' ~ item.id }}"/>
    {# Atom wants an author for each entry. #}
    {% for name in item.authors or [item.host|readable_host] %}
    <author><name>{{ name }}</name></author>
    {% endfor %}
    {% if published %}
    <published>{{ iso(published) }}</published>
    {% endif %}
    <updated>{{ iso(item.crawled_at) }}</updated>
  </entry>
  {% endfor %}
</feed>
