"""Make, edit and recognise near-infrared iris images."""
