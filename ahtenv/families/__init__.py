"""One package for each family of problems: its builder, model, context, codec and figure."""
