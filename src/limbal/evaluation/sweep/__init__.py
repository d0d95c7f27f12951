"""A sweep: how matchers stand up to probes that are edited along one attribute at a time."""
