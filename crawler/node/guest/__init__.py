"""What a guest needs: a spider of another project, written for Scrapy's own scheduler or scrapy-redis's."""
