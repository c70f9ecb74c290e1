"""Published metrics. To add one, put a file here that declares it with `@baseline`."""
