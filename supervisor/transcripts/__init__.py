"""One reader a log format, giving events; `check` and `audit` over them."""
