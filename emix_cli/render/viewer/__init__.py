"""The viewer: one page that plays episodes in a browser, and explains them."""
