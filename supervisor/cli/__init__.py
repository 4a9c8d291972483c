"""The commands and the MCP server. Everything else is imported on use, to start fast."""
