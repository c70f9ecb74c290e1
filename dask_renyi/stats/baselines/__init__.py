"""Published metrics. A file here that declares `@baseline` functions is all that a new one needs."""
