"""Which text is the headline?"""
