"""A local web page for editing and comparing eyes. It needs the `studio` extra."""
