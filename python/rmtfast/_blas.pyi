routines: dict[str, object]
