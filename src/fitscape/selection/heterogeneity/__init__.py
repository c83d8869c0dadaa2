"""Whether selection differs among groups (Reynolds et al. 2016)."""
