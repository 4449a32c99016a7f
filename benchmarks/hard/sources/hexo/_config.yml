title: Shore notes
author: Ann Lee
url: http://blog.example.org
theme: landscape
per_page: 3
index_generator:
  per_page: 3
