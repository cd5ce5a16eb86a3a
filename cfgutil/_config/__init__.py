"""From sources to layers, from layers to one checked dataclass, and from that back to a record."""
