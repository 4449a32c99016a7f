"""The `watch` spider: it polls the list of sites, and fetches what is new."""
