"""Who may see the terminal and the sandbox's web apps in a browser, and who types there."""
