"""The dialogs. Each draws its rows to fit the window, so all of them work at 80x24."""
